// The readers of a running sandbox's progress. Each input is tried as a log, and as a wasm step.
#include "service/progress_log.h"

#include <array>
#include <cstdlib>
#include <tuple>

#include "base/compression.h"
#include "session/store/journal_steps.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cloche;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  // Whatever follows a sound entry, that entry is read or the log is refused.
  const auto log = service::read_progress_log(service::log_entry_for("first").append(input));
  if (log && log->entries.at(0) != "first") {
    std::abort();
  }
  std::ignore = take_steps({}, std::array{*compress(input)});
  return 0;
}
