#include "doors/server/tenant_doors.h"

namespace cloche::server {

service::Handles::Setup mcp_sessions(const Setup& setup, const Offer& offer) {
  service::Handles::Setup sessions{offer, setup.stores_mcp_sessions};
  sessions.offer.options.max_output = setup.mcp_output.value_or(offer.options.max_output);
  return sessions;
}

Expected<std::shared_ptr<TenantDoors>> TenantDoors::open(const Setup& setup, Offer offer,
                                                         const service::Quotas& quotas,
                                                         service::Resources& resources,
                                                         mcp::Catalog& catalog) {
  auto opened =
      CLOCHE_TAKE(service::Tenant::open(std::move(offer), quotas, resources,
                                        {{"", e2b::computer_door()},
                                         {e2b::kBuildDoor, e2b::computer_door()},
                                         {langsmith::kDoorName, langsmith::computer_door()}}));
  return std::make_shared<TenantDoors>(setup, std::move(opened), catalog);
}

TenantDoors::TenantDoors(const Setup& setup, std::unique_ptr<service::Tenant> opened,
                         mcp::Catalog& catalog)
    : tenant(std::move(opened)),
      control(setup.e2b, tenant->offer(), setup.caps, tenant->computers()),
      langsmith({tenant->offer(), setup.caps, setup.e2b.templates, setup.e2b.domain,
                 tenant->computers()}),
      mcp(mcp_sessions(setup, tenant->offer()), tenant->registry(), catalog) {}

}  // namespace cloche::server
