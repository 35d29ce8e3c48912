#include "broker/broker.h"

#include <algorithm>

#include "base/errors.h"
#include "broker/stdin.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

/// Even where little output is wanted, a traceback must stay readable.
constexpr std::uint64_t kLeastText = 16 << 10;

Expected<Value::Map> environment_of(const Options& options) {
  Value::Map variables;
  for (const auto& [name, value] : options.env) {
    if (name.empty() || name.find('=') != std::string::npos ||
        (name + value).find('\0') != std::string::npos || !is_utf8(name) || !is_utf8(value)) {
      return fail("the environment variable ", quote(name),
                  " is not valid: it must be UTF-8 with no NUL, under a name with no '='");
    }
    variables.emplace_back(name, value);
  }
  return variables;
}

}  // namespace

Expected<Broker> Broker::open(const Options& options) {
  if (!options.mounts.empty() || !options.allow_hosts.empty() || !options.secrets.empty() ||
      !options.packages.empty()) {
    return fail("mounts, hosts, secrets and packages cannot be granted yet");
  }
  Broker broker;
  broker.tools_ = CLOCHE_TAKE(Tools::open(options));
  Value::Map environment = CLOCHE_TAKE(environment_of(options));
  const Value settings = Value::Map{
      {"env", std::move(environment)},
      {"disk", *options.disk},
      {"max_message", options.max_message},
      {"max_text", std::clamp(options.max_output, kLeastText, options.max_message / 8)},
      {"typescript", options.language == Language::kTypeScript},
      {"tools", broker.tools_.describe()},
  };
  broker.configuration_ = CLOCHE_TAKE(encode_value(settings, options.max_message));
  return broker;
}

Action Broker::plan(std::string_view service, Value argument, const RunOptions& call) const {
  if (service == "tool") {
    return tools_.plan(std::move(argument), call);
  }
  if (service == "stdin") {
    return plan_stdin(call.stdin_fd, argument);
  }
  return refuse({.name = "Denied", .message = cat("there is no service ", quote(service))});
}

}  // namespace cloche
