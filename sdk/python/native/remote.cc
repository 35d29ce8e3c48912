#include "remote.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "doors/rpc/exact_json.h"
#include "options.h"
#include "values.h"

namespace cloche::python {
namespace {

/// A level of a guest's value may take three of JSON.
constexpr std::size_t kDeepestAnswer = 4 * kMaxJsonDepth;

std::size_t depth_of(const Value& json) {
  std::size_t deepest = 0;
  for (const Value& item : json.items()) {
    deepest = std::max(deepest, depth_of(item));
  }
  for (const auto& entry : json.entries()) {
    deepest = std::max(deepest, depth_of(entry.second));
  }
  return deepest + 1;
}

nb::bytes encode_message(nb::handle message) {
  const Value json = rpc::to_exact_json(from_python(message));
  // The server could not say which request it had failed to read.
  if (depth_of(json) > kMaxJsonDepth) {
    raise(cat("a value nests too deep for a server, which reads ", kMaxJsonDepth, " levels"));
  }
  const std::string text = write_json(json);
  return nb::bytes(text.data(), text.size());
}

nb::object decode_message(const nb::bytes& message) {
  const std::string_view text(message.c_str(), message.size());
  Value json = take(parse_json(text, JsonDialect::kStrict, kDeepestAnswer));
  return to_python(take(rpc::from_exact_json(std::move(json))));
}

}  // namespace

void bind_remote(nb::module_& module) {
  module.def("check_options", [](const nb::dict& keywords) { read_options(keywords); });
  module.def("check_limits", [](const nb::dict& keywords) {
    RunOptions unused;
    read_limits(keywords, unused);
  });
  module.def("encode_message", &encode_message);
  module.def("decode_message", &decode_message);
}

}  // namespace cloche::python
