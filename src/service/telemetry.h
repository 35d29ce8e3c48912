// What the server tells its operator of each request, and in sum.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/spin.h"
#include "http/message.h"
#include "service/computers.h"
#include "service/prometheus.h"

namespace cloche::service {

class Tenant;
namespace traces {
class Activity;
}

/// One request. It holds nothing that the client chose, and so no secret.
struct RequestTrace {
  /// A constant, such as "/sandboxes/{sandbox}/pause".
  std::string_view route = "other";
  /// The id of one that exists.
  std::string sandbox = {};
  /// Empty for the operator, and for a request with no key.
  std::string tenant = {};
  /// Whether it has shown that tenant's key, or a token.
  bool is_known = false;
  std::shared_ptr<traces::Activity> activity = {};
  Clock::time_point began = Clock::now();
};

/// Reports are in Prometheus's text format. Any thread may call any method.
class Telemetry {
 public:
  Telemetry();

  RequestTrace begin(const HttpRequest& request);
  /// Counts and logs it. Status 0 means that the client left before an answer.
  void end(const RequestTrace& trace, std::string_view method, int status);

  /// For the operator, who comes first among `tenants`.
  std::string report(std::span<Tenant* const> tenants, std::uint64_t losses) const;
  /// For a tenant, who sees only its own series.
  std::string report(Tenant& tenant) const;

 private:
  using ByStatus = std::map<int, std::uint64_t>;
  struct Tally {
    ByStatus by_status;
    prometheus::Histogram times;
  };

  std::string by_route() const;
  std::string by_tenant(std::span<Tenant* const> tenants) const;

  std::atomic<std::uint64_t> in_flight_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string_view, Tally> routes_;
  std::map<std::string, ByStatus> tenants_;
};

}  // namespace cloche::service
