// What the server tells its operator of each request, and in sum.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/spin.h"
#include "service/computers.h"

namespace cloche::service {

/// One request. It holds nothing that the client chose, and so no secret.
struct RequestTrace {
  /// A constant, such as "/sandboxes/{sandbox}/pause".
  std::string_view route = "other";
  /// The id of one that exists.
  std::string sandbox = {};
  /// Empty for the operator, and for a request with no key.
  std::string tenant = {};
  Clock::time_point began = Clock::now();
};

/// Any thread may call any method.
class Telemetry {
 public:
  RequestTrace begin();
  /// Counts and logs it. Status 0 means that the client left before an answer.
  void end(const RequestTrace& trace, std::string_view method, int status);
  /// In Prometheus's text format.
  std::string report(Registry& registry, const Computers& computers) const;

 private:
  static constexpr std::array<int, 8> kBucketMilliseconds{5,    25,   100,    250,
                                                          1000, 5000, 30'000, 300'000};
  struct Tally {
    std::map<int, std::uint64_t> by_status;
    std::array<std::uint64_t, kBucketMilliseconds.size()> within{};
    std::uint64_t count = 0;
    Duration time{};
  };

  std::atomic<std::uint64_t> in_flight_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string_view, Tally> tallies_;
};

}  // namespace cloche::service
