// The reader of Connect's envelopes. What it reads must be what was sent, however that is cut.
#include <cstdint>
#include <cstdlib>

#include "doors/e2b/envelopes.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t kLargest = 300;
  if (size == 0) {
    return 0;
  }
  const std::size_t step = data[0] + 1U;
  const std::string_view stream(reinterpret_cast<const char*>(data) + 1, size - 1);
  cloche::e2b::EnvelopeReader reader(kLargest);
  std::string again;
  for (std::size_t at = 0; at < stream.size(); at += step) {
    reader.add(stream.substr(at, step));
    for (;;) {
      const auto next = reader.next();
      if (!next) {
        return 0;
      }
      if (!*next) {
        break;
      }
      again += cloche::e2b::envelop(**next);
      if ((*next)->size() > kLargest || !stream.starts_with(again)) {
        std::abort();
      }
    }
  }
  if (reader.is_within_message() == (again == stream)) {
    std::abort();
  }
  return 0;
}
