// A caller's trace context, and another replica's seal and address. Each is a line of the input.
#include "service/replicas/link.h"
#include "service/traces/span.h"
#include "support.h"

namespace cloche::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace traces = service::traces;
  namespace replicas = service::replicas;
  std::string_view input = text_of(data, size);
  const std::string_view parent = take_line(input);
  const std::string_view state = take_line(input);
  if (const auto context = traces::Context::parse(parent, state)) {
    require(traces::Context::parse(context->text())->text() == context->text());
    require(traces::encode({.context = *context, .name = std::string(input)}).size() < 2048);
  }
  if (const auto seal = replicas::Seal::parse(take_line(input))) {
    require(replicas::Seal::parse(seal->text())->text() == seal->text());
    require(!seal->fits("a key that the fuzzer lacks", {"GET", "/"}, input));
  }
  if (const auto endpoint = replicas::Endpoint::parse(take_line(input))) {
    require(replicas::Endpoint::parse(endpoint->text())->host == endpoint->host);
  }
  return 0;
}

}  // namespace cloche::fuzz
