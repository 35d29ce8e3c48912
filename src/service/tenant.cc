#include "service/tenant.h"

#include <algorithm>

#include "base/paths.h"
#include "policy/tenant_folder.h"

namespace cloche::service {
namespace {

/// So that no tenant, with the bodies of its requests, leaves none for the others.
std::uint64_t room_for_bodies(const Caps& caps, bool is_operator) {
  return is_operator ? caps.memory_for_bodies() : caps.memory_for_bodies() / 4 * 3;
}

}  // namespace

struct Tenant::Places {
  std::unique_ptr<Storage> storage;
  Allowance disk;
  std::string kept;
};

Expected<std::unique_ptr<Tenant>> Tenant::open(Offer offer, const Quotas& quotas,
                                               Resources& resources, Computers::Doors doors) {
  const std::string folder =
      CLOCHE_TAKE(state_folder(CLOCHE_TAKE(own_state_dir(offer.options)), "serve"));
  Allowance disk =
      offer.options.tenant.empty() ? resources.disk : resources.disk.part(quotas.stored);
  Places places{CLOCHE_TAKE(Storage::open(folder, disk)), disk,
                CLOCHE_TAKE(state_folder(folder, "kept"))};
  return std::unique_ptr<Tenant>(
      new Tenant(std::move(offer), quotas, resources, std::move(places), std::move(doors)));
}

Tenant::Tenant(Offer offer, const Quotas& quotas, Resources& resources, Places places,
               Computers::Doors doors)
    : offer_(std::move(offer)),
      storage_(std::move(places.storage)),
      registry_(resources.caps,
                name().empty() ? resources.capacity : resources.capacity.part(quotas)),
      computers_(offer_, registry_, *storage_, resources.content, std::move(doors)),
      kept_(offer_, registry_, std::move(places.kept),
            name().empty() ? resources.kept : resources.kept.part(quotas.kept), places.disk),
      gate_(name().empty() ? resources.connections : resources.connections.part(quotas.connections),
            quotas.rate),
      bodies_(std::make_shared<http::BodyBudget>(room_for_bodies(resources.caps, name().empty()))) {
}

}  // namespace cloche::service
