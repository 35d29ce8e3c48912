#include "doors/server/holdings.h"

#include <tuple>

#include "base/text.h"
#include "doors/e2b/admission.h"
#include "doors/e2b/sandbox_routes.h"
#include "doors/server/errands.h"
#include "service/overview.h"

namespace cloche::server {
namespace {

HttpRequest request_in(std::string_view line) {
  const std::size_t space = line.find(' ');
  return {.method = cat(line.substr(0, space)), .target = cat(line.substr(space + 1))};
}

bool has_thing(TenantDoors& doors, std::string_view kind, const std::string& name) {
  service::Tenant& tenant = *doors.tenant;
  if (kind == kinds::kComputer) {
    return tenant.registry().find<service::HostedComputer>(name) != nullptr;
  }
  if (kind == kinds::kSignedUrl) {
    return e2b::opens_any(tenant.computers(), {{}, e2b::kEnvdPort}, request_in(name));
  }
  if (kind == kinds::kUploadUrl) {
    return e2b::Control::is_upload(request_in(name)) && doors.control.has_signed(request_in(name));
  }
  return (kind == kinds::kTemplates && doors.control.builds().has_any()) ||
         (kind == kinds::kReplay && doors.control.replays().knows(name)) ||
         (kind == kinds::kBox && doors.langsmith.boxes().find(name)) ||
         (kind == kinds::kMcpSession && doors.mcp.sessions().knows(name)) ||
         (kind == kinds::kSession && service::has_sandbox(tenant, name));
}

Value describe_thing(TenantDoors& doors, std::string_view kind, const std::string& name) {
  if (kind == kinds::kSnapshot) {
    const auto item = doors.tenant->computers().find_snapshot(name);
    return item ? Value::Map{{"since", item->record.started}} : Value();
  }
  if (kind == kinds::kBoxSnapshot) {
    if (const auto item = doors.langsmith.snapshots().find(name)) {
      return Value::Map{{"since", item->record.started}};
    }
    // It may be on its way.
    return doors.langsmith.snapshots().get(name) ? Value::Map() : Value();
  }
  if (kind == kinds::kMcpConversation) {
    return doors.endpoint.describe(name);
  }
  return has_thing(doors, kind, name) ? Value::Map() : Value();
}

std::vector<Tenants::Doors> doors_for(const Tenants& tenants,
                                      const service::replicas::Thing& thing) {
  std::vector<Tenants::Doors> all = tenants.all();
  std::erase_if(all, [&](const Tenants::Doors& doors) {
    return thing.tenant && doors->tenant->name() != *thing.tenant;
  });
  return all;
}

}  // namespace

service::replicas::Directory::Holdings holdings_of(Tenants& tenants) {
  using service::replicas::Thing;
  return {.describe =
              [&tenants](const Thing& thing) {
                for (const Tenants::Doors& doors : doors_for(tenants, thing)) {
                  if (Value found = describe_thing(*doors, thing.kind, thing.name);
                      !found.is_null()) {
                    return found;
                  }
                }
                return Value();
              },
          .can_tell = [&tenants](const Thing& thing) { return !tenants.is_shut(thing.tenant); },
          .drop =
              [&tenants](const Thing& thing) {
                if (thing.tenant && thing.kind == kinds::kSnapshot) {
                  for (const Tenants::Doors& doors : doors_for(tenants, thing)) {
                    std::ignore = doors->tenant->computers().remove_snapshot(thing.name);
                  }
                }
              }};
}

}  // namespace cloche::server
