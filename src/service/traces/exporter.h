// Sends the process's spans to a collector, in the background.
#pragma once

#include <cstdint>

#include "service/traces/settings.h"

namespace cloche::service::traces {

/// While it lives, the process exports spans if its environment says so. A wrong setting is
/// logged and turns traces off, as it must not stop the program. A process has one at most.
class Export {
 public:
  Export();
  Export(const Export&) = delete;
  /// Sends what is queued, for no longer than a few seconds.
  ~Export();
};

/// Null unless spans are exported. They last as long as the process.
const Settings* active_settings();
/// Never waits: a span for which the queue has no room is dropped.
void submit(const Span& span);

struct ExportCounts {
  std::uint64_t sent = 0, dropped = 0;
};
ExportCounts export_counts();

}  // namespace cloche::service::traces
