#include "service/call_counts.h"

#include <algorithm>

#include "base/text.h"

namespace cloche::service {

void CallCounts::add_call(const std::string& tenant, Tier tier, std::string_view status,
                          Duration time, Duration cpu_time) {
  const std::lock_guard lock(mutex_);
  Tally& tally = tallies_[{tenant, tier}];
  ++tally.calls[status];
  tally.times.add(std::max(time, Duration()));
  tally.cpu_time += cpu_time;
}

void CallCounts::add_tool_call(const std::string& tenant, Tier tier, bool failed) {
  const std::lock_guard lock(mutex_);
  ++tallies_[{tenant, tier}].tool_calls[failed ? "error" : "ok"];
}

std::string CallCounts::report(const std::optional<std::string>& only) const {
  constexpr std::string_view kCalls = "cloche_cells_total";
  constexpr std::string_view kTimes = "cloche_cell_duration_seconds";
  constexpr std::string_view kCpu = "cloche_cell_cpu_seconds_total";
  constexpr std::string_view kTools = "cloche_tool_calls_total";
  std::string calls = prometheus::heading(kCalls, "Cells, commands and resumes that have ended.");
  std::string times = prometheus::heading(kTimes, "Their wall time.");
  std::string cpu = prometheus::heading(kCpu, "Their CPU time.");
  std::string tools = prometheus::heading(kTools, "Tool calls that have ended.");
  const std::lock_guard lock(mutex_);
  for (const auto& [owner, tally] : tallies_) {
    if (only && owner.first != *only) {
      continue;
    }
    const std::string labels = prometheus::tenant_labels(owner.first, owner.second);
    for (const auto& [status, count] : tally.calls) {
      calls += prometheus::sample(kCalls, cat(labels, ",status=\"", status, '"'), count);
    }
    for (const auto& [status, count] : tally.tool_calls) {
      tools += prometheus::sample(kTools, cat(labels, ",status=\"", status, '"'), count);
    }
    times += tally.times.samples(kTimes, labels);
    cpu += prometheus::sample(kCpu, labels, tally.cpu_time);
  }
  return cat(calls, times, cpu, tools);
}

CallCounts& call_counts() {
  // It is never destroyed, since a detached thread may end a call while the process ends.
  static auto* const instance = new CallCounts;
  return *instance;
}

}  // namespace cloche::service
