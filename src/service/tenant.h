// All that belongs to the holder of one key.
#pragma once

#include <memory>
#include <string>

#include "http/body_budget.h"
#include "service/computers.h"
#include "service/kept_sessions.h"
#include "service/request_gate.h"

namespace cloche::service {

/// What all of a server's tenants draw on. The operator has the use of all of it.
struct Resources {
  explicit Resources(const Caps& server_caps)
      : caps(server_caps),
        capacity(caps),
        disk(caps.max_stored),
        kept(caps.max_kept),
        connections(caps.max_connections),
        content(caps.memory_for_content()) {}

  const Caps caps;
  Capacity capacity;
  Allowance disk, kept, connections;
  ContentBudget content;
};

/// Each has a registry, a store and a folder of its own, so nothing that serves one tenant can find
/// what is another's. The operator is the tenant whose name is empty.
class Tenant {
 public:
  /// `offer` names the tenant, in its options. `resources` must outlive it.
  static Expected<std::unique_ptr<Tenant>> open(Offer offer, const Quotas& quotas,
                                                Resources& resources, Computers::Doors doors);
  ~Tenant() { registry_.close(); }

  const std::string& name() const { return offer_.options.tenant; }
  const Offer& offer() const { return offer_; }
  Registry& registry() { return registry_; }
  Computers& computers() { return computers_; }
  KeptSessions& kept() { return kept_; }
  RequestGate& gate() { return gate_; }
  /// Its part of the server's memory for the bodies of requests.
  const std::shared_ptr<http::BodyBudget>& bodies() const { return bodies_; }

 private:
  struct Places;
  Tenant(Offer offer, const Quotas& quotas, Resources& resources, Places places,
         Computers::Doors doors);

  const Offer offer_;
  const std::unique_ptr<Storage> storage_;
  Registry registry_;
  Computers computers_;
  KeptSessions kept_;
  RequestGate gate_;
  const std::shared_ptr<http::BodyBudget> bodies_;
};

}  // namespace cloche::service
