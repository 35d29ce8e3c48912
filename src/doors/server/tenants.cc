#include "doors/server/tenants.h"

#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "base/contained.h"
#include "base/crypto.h"
#include "policy/tenant_folder.h"
#include "policy/traits.h"
#include "service/log.h"

namespace cloche::server {
namespace {

/// File times come from a clock that ticks, so a second change may leave a recent one as it is.
constexpr std::chrono::milliseconds kTimeToSettle{20};
constexpr std::chrono::seconds kTimeForFormerKey{10};

/// Empty if the folder has changed too lately to tell.
std::string stamp_of(const std::string& folder) {
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0) {
    return "absent";
  }
  const Duration changed =
      std::chrono::seconds(status.st_ctim.tv_sec) + Duration(status.st_ctim.tv_nsec);
  const Duration age = std::chrono::system_clock::now().time_since_epoch() - changed;
  return std::chrono::abs(age) < kTimeToSettle ? "" : cat(status.st_ino, ' ', changed.count());
}

}  // namespace

Tenants::Tenants(const Setup& setup, mcp::Catalog& catalog, service::KeyFolder keys)
    : setup_(setup),
      catalog_(catalog),
      no_tools_({}, {}, setup.offer.options.timeout),
      keys_(std::move(keys)),
      resources_(setup.caps) {}

Expected<std::unique_ptr<Tenants>> Tenants::open(const Setup& setup, mcp::Catalog& catalog) {
  const Offer& offer = setup.offer;
  auto keys = CLOCHE_TAKE(service::KeyFolder::open(setup.keys, offer.options.state_dir));
  CLOCHE_TRY(keys.read());
  CLOCHE_TRY(offer.check_hidden(service::kKeptFolder));
  CLOCHE_TRY(offer.check_hidden(kTenantsFolder, "what tenants have stored"));
  CLOCHE_TRY(offer.check_folder_hidden(keys.path(), "the tenants' keys", "--keys"));
  std::unique_ptr<Tenants> tenants(new Tenants(setup, catalog, std::move(keys)));
  tenants->operator_ =
      CLOCHE_TAKE(TenantDoors::open(setup, offer, {}, tenants->resources_, catalog));
  tenants->refresh();
  return tenants;
}

Expected<Tenants::Doors> Tenants::open_doors(const service::Key& key) {
  std::vector<std::string> withheld;
  Expected<Offer> offer = key.grants.within(setup_.offer, withheld);
  for (const std::string& thing : withheld) {
    service::log("warning",
                 {{"tenant", key.tenant},
                  {"warning", cat("its key names ", thing, ", which this server lacks")}});
  }
  CLOCHE_TRY(offer);
  offer->options.tenant = key.tenant;
  // A quota below the default of a sandbox would otherwise refuse each that names no memory.
  if (const auto usual = offer->choose({}, {}); usual && key.quotas.memory) {
    if (usual->memory > key.quotas.memory) {
      offer->options.memory = key.quotas.memory;
    }
  }
  if (std::ranges::any_of(offer->tiers, [](Tier tier) {
        return traits_of(tier).is_native && !traits_of(tier).is_machine;
      })) {
    service::log("warning",
                 {{"tenant", key.tenant},
                  {"warning",
                   "it may use the jail tier, whose guests share the host's kernel with other "
                   "tenants; give its key --tier gvisor, vm or wasm unless you trust it"}});
  }
  return TenantDoors::open(setup_, *std::move(offer), key.quotas, resources_,
                           key.grants.has_mcp_tools ? catalog_ : no_tools_);
}

void Tenants::retire(Doors doors) {
  const std::string name = doors->tenant->name();
  doors->tenant->gate().close();
  service::log("revoked", {{"tenant", name}});
  {
    const std::lock_guard lock(mutex_);
    leaving_.insert(name);
  }
  const auto held = std::make_shared<Doors>(std::move(doors));
  const auto leave = [this, name, held] {
    (*held)->tenant->registry().close();
    // No request may be the last to hold the doors, since their end waits for requests.
    while (held->use_count() > 1) {
      std::this_thread::sleep_for(kTimeToSettle);
    }
    held->reset();
    const std::lock_guard lock(mutex_);
    leaving_.erase(leaving_.find(name));
    left_.notify_all();
  };
  if (!threads_.start(leave)) {
    leave();
  }
}

void Tenants::take_keys(const std::vector<service::Key>& keys) {
  decltype(entries_) entries;
  std::unique_lock lock(mutex_);
  for (const service::Key& key : keys) {
    const auto known = entries_.find(key.sha256);
    if (known != entries_.end() && known->second.key == key) {
      entries.insert(entries_.extract(known));
    } else {
      entries[key.sha256].key = key;
    }
  }
  std::swap(entries, entries_);
  lock.unlock();
  for (auto& [hash, former] : entries) {
    if (former.doors) {
      retire(std::move(former.doors));
    }
  }
}

void Tenants::refresh() {
  const auto is_current = [this](const std::string& stamp) {
    const std::lock_guard lock(mutex_);
    return is_closed_ || (!stamp.empty() && stamp == stamp_);
  };
  if (is_current(stamp_of(keys_.path()))) {
    return;
  }
  const std::lock_guard changing(changing_);
  std::string stamp = stamp_of(keys_.path());
  if (is_current(stamp)) {
    return;
  }
  auto content = keys_.read();
  // A key must not be taken for revoked because the server is short of descriptors or memory.
  if (!content && content.error().system_code != ENOENT) {
    return;
  }
  if (content) {
    for (const Error& fault : content->faults) {
      service::log("unreadable", {{"error", fault.message}});
    }
  }
  take_keys(content ? content->keys : std::vector<service::Key>());
  for (auto& [hash, entry] : entries_) {
    std::unique_lock lock(mutex_);
    if (entry.doors) {
      continue;
    }
    if (leaving_.contains(entry.key.tenant)) {
      stamp.clear();
      continue;
    }
    lock.unlock();
    Expected<Doors> doors = open_doors(entry.key);
    if (!doors) {
      service::log("fault", {{"tenant", entry.key.tenant}, {"error", doors.error().message}});
    }
    lock.lock();
    entry.doors = doors ? *std::move(doors) : nullptr;
  }
  const std::lock_guard lock(mutex_);
  stamp_ = std::move(stamp);
}

Expected<Tenants::Doors> Tenants::by_key(std::string_view key) {
  if (http::is_same_secret(key, setup_.access.key)) {
    return operator_;
  }
  refresh();
  const std::string hash = sha256(key);
  std::unique_lock lock(mutex_);
  auto found = entries_.find(hash);
  if (found == entries_.end() || found->second.doors) {
    return found != entries_.end() ? found->second.doors : nullptr;
  }
  const std::string name = found->second.key.tenant;
  if (!left_.wait_for(lock, kTimeForFormerKey, [&] { return !leaving_.contains(name); })) {
    return refusal(ErrorKind::kBusy,
                   "the sandboxes of this tenant's former key are still being saved");
  }
  lock.unlock();
  const std::lock_guard changing(changing_);
  found = entries_.find(hash);
  if (found == entries_.end() || found->second.doors) {
    return found != entries_.end() ? found->second.doors : nullptr;
  }
  if (is_closed_) {
    return refusal(ErrorKind::kStopping, "the server is stopping");
  }
  Doors doors = CLOCHE_TAKE(open_doors(found->second.key));
  const std::lock_guard setting(mutex_);
  return found->second.doors = std::move(doors);
}

bool Tenants::is_key(std::string_view text) const {
  const std::string hash = sha256(text);
  const std::lock_guard lock(mutex_);
  return http::is_same_secret(text, setup_.access.key) || entries_.contains(hash);
}

bool Tenants::is_shut(const std::optional<std::string>& tenant) const {
  const std::lock_guard lock(mutex_);
  if (is_closed_ || (tenant ? leaving_.contains(*tenant) : !leaving_.empty())) {
    return true;
  }
  // One tenant that can never be served must not make every wrong token wait.
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    return entry.second.key.tenant == tenant && !entry.second.doors;
  });
}

std::vector<Tenants::Doors> Tenants::all() const {
  std::vector<Doors> found;
  if (operator_) {
    found.push_back(operator_);
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [hash, entry] : entries_) {
    if (entry.doors) {
      found.push_back(entry.doors);
    }
  }
  return found;
}

void Tenants::tend() {
  // What fails for want of memory is tried again in the next round.
  std::ignore = contained([&] { refresh(); });
  for (const Doors& doors : all()) {
    std::ignore = contained([&] { doors->tenant->registry().tend(); });
  }
}

void Tenants::close() {
  {
    const std::scoped_lock lock(changing_, mutex_);
    is_closed_ = true;
  }
  // All save side by side.
  const std::vector<Doors> open = all();
  for (const Doors& doors : open) {
    doors->tenant->registry().begin_to_close();
  }
  for (const Doors& doors : open) {
    doors->tenant->registry().close();
  }
}

std::uint64_t Tenants::losses() const {
  std::uint64_t sum = 0;
  for (const Doors& doors : all()) {
    sum += doors->tenant->registry().losses();
  }
  return sum;
}

}  // namespace cloche::server
