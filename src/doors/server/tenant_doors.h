// The doors of one tenant.
#pragma once

#include <memory>

#include "doors/e2b/control.h"
#include "doors/langsmith/door.h"
#include "doors/mcp/server/endpoint.h"
#include "doors/server/server.h"
#include "service/tenant.h"

namespace cloche::server {

/// Each door is made anew for each tenant, so that all it remembers is that tenant's.
struct TenantDoors {
  /// The references must outlive it.
  static Expected<std::shared_ptr<TenantDoors>> open(const Setup& setup, Offer offer,
                                                     const service::Quotas& quotas,
                                                     service::Resources& resources,
                                                     mcp::Catalog& catalog);
  TenantDoors(const Setup& setup, std::unique_ptr<service::Tenant> opened, mcp::Catalog& catalog);
  /// The doors wait for work that ends only with the tenant's sandboxes.
  ~TenantDoors() { tenant->registry().close(); }

  const std::unique_ptr<service::Tenant> tenant;
  e2b::Control control;
  langsmith::Door langsmith;
  mcp::Server mcp;
  mcp::Endpoint endpoint{mcp};
};

service::Handles::Setup mcp_sessions(const Setup& setup, const Offer& offer);

}  // namespace cloche::server
