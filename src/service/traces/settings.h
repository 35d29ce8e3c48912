// What OpenTelemetry's standard variables say about traces.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "cloche/error.h"
#include "http/message.h"
#include "service/traces/span.h"

namespace cloche::service::traces {

struct Settings {
  std::string endpoint;
  Headers headers = {};
  /// A file. Empty: the system's.
  std::string certificates = {};
  Value::Map resource = {};
  std::chrono::milliseconds timeout{10'000}, delay{5000};
  std::size_t most_queued = 2048, most_in_batch = 512;
  /// The share of traces that is kept, of those for which no caller has decided.
  double ratio = 1;
  bool follows_parent = true;

  /// Nothing if traces are off. `variable` gives empty text for one that is unset. No error quotes
  /// a header or the endpoint, which may hold a secret.
  static Expected<std::optional<Settings>> read(
      const std::function<std::string(const std::string&)>& variable);

  /// The context of a new span.
  Context child_of(const std::optional<Context>& parent) const;
};

}  // namespace cloche::service::traces
