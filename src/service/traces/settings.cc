#include "service/traces/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <map>

#include "base/crypto.h"
#include "base/errors.h"
#include "cloche/session.h"
#include "http/exchange.h"

namespace cloche::service::traces {
namespace {

using Variable = std::function<std::string(const std::string&)>;

/// The one for traces wins over the one for all signals.
std::string exporter_setting(const Variable& variable, std::string_view name) {
  const std::string own = variable(cat("OTEL_EXPORTER_OTLP_TRACES_", name));
  return own.empty() ? variable(cat("OTEL_EXPORTER_OTLP_", name)) : own;
}

/// "a=1,b=two%20words".
Expected<Headers> pairs_in(std::string_view text, std::string_view name) {
  Headers pairs;
  for (const std::string_view pair : split(text, ',')) {
    const std::size_t equals = pair.find('=');
    if (equals != std::string_view::npos && !trim(pair.substr(0, equals)).empty()) {
      pairs.push_back({http::percent_decode(trim(pair.substr(0, equals))),
                       http::percent_decode(trim(pair.substr(equals + 1)))});
    } else if (!trim(pair).empty()) {
      return fail(name, " must be of the form KEY=VALUE,KEY=VALUE");
    }
  }
  return pairs;
}

template <typename Number>
Expected<void> read_number(const std::string& text, std::string_view name, Number& number) {
  if (text.empty()) {
    return {};
  }
  const std::uint32_t given = parse_whole<std::uint32_t>(trim(text)).value_or(0);
  if (given == 0) {
    return fail(name, ": ", quote(text), " is not a whole number above 0");
  }
  number = Number(given);
  return {};
}

Expected<void> read_sampler(const Variable& variable, Settings& settings) {
  constexpr std::string_view kPrefix = "parentbased_";
  const std::string given = lowercase(variable("OTEL_TRACES_SAMPLER"));
  if (given.empty()) {
    return {};
  }
  settings.follows_parent = given.starts_with(kPrefix);
  const std::string root = given.substr(settings.follows_parent ? kPrefix.size() : 0);
  if (!is_among(root, {"always_on", "always_off", "traceidratio"})) {
    return fail("OTEL_TRACES_SAMPLER: Cloche has no sampler ", quote(given));
  }
  settings.ratio = root == "always_off" ? 0 : 1;
  if (const std::string text = variable("OTEL_TRACES_SAMPLER_ARG");
      root == "traceidratio" && !text.empty()) {
    char* end = nullptr;
    settings.ratio = std::strtod(text.c_str(), &end);
    if (*end != '\0' || !(settings.ratio >= 0 && settings.ratio <= 1)) {
      return fail("OTEL_TRACES_SAMPLER_ARG: ", quote(text), " is not a number from 0 to 1");
    }
  }
  return {};
}

Expected<Value::Map> read_resource(const Variable& variable) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  std::map<std::string, std::string> resource{{"service.name", "cloche"},
                                              {"service.version", cat(version())},
                                              {"service.instance.id", random_hex(16)},
                                              {"host.name", host.data()}};
  const char* name = "OTEL_RESOURCE_ATTRIBUTES";
  for (const auto& [key, value] : CLOCHE_TAKE(pairs_in(variable(name), name))) {
    resource[key] = value;
  }
  if (const std::string service = variable("OTEL_SERVICE_NAME"); !service.empty()) {
    resource["service.name"] = service;
  }
  return Value::Map(resource.begin(), resource.end());
}

}  // namespace

Expected<std::optional<Settings>> Settings::read(const Variable& variable) {
  const std::string exporters = replace_all(lowercase(variable("OTEL_TRACES_EXPORTER")), " ", "");
  const bool is_asked_for = std::ranges::count(split(exporters, ','), "otlp") != 0;
  Settings settings{.endpoint = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")};
  const std::string base = variable("OTEL_EXPORTER_OTLP_ENDPOINT");
  if (settings.endpoint.empty() && (is_asked_for || !base.empty())) {
    settings.endpoint =
        cat(base.empty() ? "http://localhost:4318" : trim_end(base, "/"), "/v1/traces");
  }
  if (settings.endpoint.empty() || (!exporters.empty() && !is_asked_for) ||
      lowercase(variable("OTEL_SDK_DISABLED")) == "true") {
    return std::nullopt;
  }
  if (const std::string protocol = lowercase(exporter_setting(variable, "PROTOCOL"));
      !is_among(protocol, {"", "http/protobuf"})) {
    return fail("OTEL_EXPORTER_OTLP_PROTOCOL: Cloche speaks http/protobuf, not ", quote(protocol));
  }
  settings.headers =
      CLOCHE_TAKE(pairs_in(exporter_setting(variable, "HEADERS"), "OTEL_EXPORTER_OTLP_HEADERS"));
  for (const Header& header : settings.headers) {
    if (!is_token(header.name) || !is_header_value(header.value)) {
      return fail("OTEL_EXPORTER_OTLP_HEADERS has a header that HTTP cannot carry");
    }
  }
  settings.certificates = exporter_setting(variable, "CERTIFICATE");
  settings.resource = CLOCHE_TAKE(read_resource(variable));
  CLOCHE_TRY(read_number(exporter_setting(variable, "TIMEOUT"), "OTEL_EXPORTER_OTLP_TIMEOUT",
                         settings.timeout));
  const auto number = [&](const char* name, auto& target) {
    return read_number(variable(name), name, target);
  };
  CLOCHE_TRY(number("OTEL_BSP_SCHEDULE_DELAY", settings.delay));
  CLOCHE_TRY(number("OTEL_BSP_MAX_QUEUE_SIZE", settings.most_queued));
  CLOCHE_TRY(number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", settings.most_in_batch));
  settings.most_in_batch = std::min(settings.most_in_batch, settings.most_queued);
  CLOCHE_TRY(read_sampler(variable, settings));
  return settings;
}

Context Settings::child_of(const std::optional<Context>& parent) const {
  Context child = parent ? *parent : Context{.trace_id = random_hex(16)};
  child.span_id = random_hex(8);
  if (!parent || !follows_parent) {
    // The last 56 bits of a trace's id are its random part, so all replicas decide alike.
    const std::string& id = child.trace_id;
    std::uint64_t random = 0;
    std::from_chars(id.data() + id.size() - 14, id.data() + id.size(), random, 16);
    child.is_sampled = random < static_cast<std::uint64_t>(ratio * 0x1p56);
  }
  return child;
}

}  // namespace cloche::service::traces
