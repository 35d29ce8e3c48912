// How many cells and tool calls the process has run, by tenant and tier.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "service/prometheus.h"

namespace cloche::service {

/// Any thread may call any method.
class CallCounts {
 public:
  /// Calls are watched only in a process that reports them.
  void want() { is_wanted_ = true; }
  bool is_wanted() const { return is_wanted_; }

  /// `status` is a constant.
  void add_call(const std::string& tenant, Tier tier, std::string_view status, Duration time,
                Duration cpu_time);
  void add_tool_call(const std::string& tenant, Tier tier, bool failed);
  /// In Prometheus's text format, for one tenant or for all.
  std::string report(const std::optional<std::string>& only) const;

 private:
  struct Tally {
    std::map<std::string_view, std::uint64_t> calls, tool_calls;
    prometheus::Histogram times;
    Duration cpu_time{};
  };

  std::atomic<bool> is_wanted_ = false;
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, Tier>, Tally> tallies_;
};

/// The process's own.
CallCounts& call_counts();

}  // namespace cloche::service
