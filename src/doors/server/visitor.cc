#include "doors/server/visitor.h"

#include "doors/langsmith/links.h"

namespace cloche::server {
namespace {

enum class Claim : std::uint8_t { kNone, kUnproven, kProven };

template <typename ClaimOn>
Visitor with_claim(Tenants& tenants, Visitor visitor, const ClaimOn& claim_on) {
  for (const Tenants::Doors& doors : tenants.all()) {
    if (const Claim claim = claim_on(*doors); claim != Claim::kNone) {
      visitor.doors = doors;
      visitor.is_known = claim == Claim::kProven;
      break;
    }
  }
  return visitor;
}

}  // namespace

Expected<Visitor> identify(Tenants& tenants, const http::Access& access, http::Exchange& exchange) {
  const HttpRequest& request = exchange.request();
  Visitor visitor{
      .doors = tenants.of_operator(), .access = access, .address = e2b::Address::of(request)};
  const std::optional<e2b::Address> address = visitor.address;
  const auto link = address ? std::nullopt : langsmith::Link::of(request);
  if (address || link) {
    exchange.forget_headers([&](const Header& header) {
      const std::string_view key = http::key_in(header);
      return !key.empty() && tenants.is_key(key);
    });
  }
  if (address) {
    return with_claim(tenants, std::move(visitor), [&](TenantDoors& doors) {
      service::Computers& computers = doors.tenant->computers();
      if (e2b::opens_any(computers, *address, request)) {
        return Claim::kProven;
      }
      return computers.find(address->sandbox_id) ? Claim::kUnproven : Claim::kNone;
    });
  }
  if (e2b::Control::is_upload(request)) {
    return with_claim(tenants, std::move(visitor), [&](TenantDoors& doors) {
      return doors.control.has_signed(request) ? Claim::kProven : Claim::kNone;
    });
  }
  if (link) {
    return with_claim(tenants, std::move(visitor), [&](TenantDoors& doors) {
      const auto sandbox = doors.tenant->computers().find(link->sandbox_id, langsmith::kDoorName);
      if (!sandbox) {
        return Claim::kNone;
      }
      return link->opens((*sandbox)->record()) ? Claim::kProven : Claim::kUnproven;
    });
  }
  for (const Header& header : request.headers) {
    const std::string_view key = http::key_in(header);
    if (Tenants::Doors doors = key.empty() ? nullptr : CLOCHE_TAKE(tenants.by_key(key))) {
      visitor.doors = std::move(doors);
      visitor.is_known = true;
      visitor.access.key = key;
      break;
    }
  }
  return visitor;
}

}  // namespace cloche::server
