// One server on many machines: any replica takes any request, and passes it to the one that has
// what it is about.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "doors/server/errands.h"
#include "doors/server/visitor.h"

namespace cloche::server {

/// Any thread may call any method.
class Cluster {
 public:
  struct Request {
    const Visitor& visitor;
    http::Exchange& exchange;
    service::RequestTrace& trace;
    /// Its place among its tenant's requests in progress.
    std::shared_ptr<void>& entered;
    /// Has this replica answer it.
    std::function<Expected<void>()> here;
  };

  /// Null if `setup` names no peer. `url` is the listener's. The references must outlive it.
  static std::unique_ptr<Cluster> join(const Setup& setup, Tenants& tenants, std::string_view url);
  Cluster(const Setup& setup, Tenants& tenants, service::replicas::Peers::Setup peers);

  /// False unless it is another replica's question.
  bool answers_peer(http::Exchange& exchange);
  /// A request is passed on once at most. An error has not been answered.
  Expected<void> route(const Request& request);
  std::string metrics() const;

 private:
  using Place = service::replicas::Directory::Place;

  Expected<Errand> errand_of(const Request& request) const;
  /// Where the errand is to be done, and what must be held meanwhile if that is here.
  Expected<Place> place_for(const Errand& errand, const Request& request, bool was_passed);
  Expected<void> send_on(const service::replicas::Replica& owner, const Request& request) const;
  Expected<void> gather_for(const Request& request, Gathering how) const;
  /// Takes up the legacy conversation of MCP's that the request belongs to.
  Expected<void> adopt(const std::string& conversation, const Request& request);
  Expected<std::shared_ptr<void>> take_name(const service::replicas::Thing& thing);

  const Setup& setup_;
  service::replicas::Peers peers_;
  service::replicas::Directory directory_;
};

}  // namespace cloche::server
