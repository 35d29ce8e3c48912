// A server's tenants, which follow the folder of keys.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "doors/server/tenant_doors.h"
#include "service/keys.h"
#include "service/request_queue.h"

namespace cloche::server {

/// A key that is made, changed or revoked counts from the next request on. Any thread may call any
/// method. A tenant's doors are to be held only for the length of a request.
class Tenants {
 public:
  using Doors = std::shared_ptr<TenantDoors>;

  /// The references must outlive it.
  static Expected<std::unique_ptr<Tenants>> open(const Setup& setup, mcp::Catalog& catalog);
  ~Tenants() { close(); }

  const Doors& of_operator() const { return operator_; }
  /// Null if this is nobody's key. An error if it is a tenant's that cannot be served.
  Expected<Doors> by_key(std::string_view key);
  bool is_key(std::string_view text) const;
  /// Whether this tenant, or any, may have things here for which no doors are open just now.
  bool is_shut(const std::optional<std::string>& tenant) const;
  /// The operator comes first.
  std::vector<Doors> all() const;

  /// Follows the keys, and tends each registry. Call it several times a second.
  void tend();
  /// Retires every sandbox of every tenant.
  void close();
  /// See `Registry::losses`.
  std::uint64_t losses() const;

 private:
  struct Entry {
    service::Key key;
    /// Null until they have opened.
    Doors doors = nullptr;
  };

  Tenants(const Setup& setup, mcp::Catalog& catalog, service::KeyFolder keys);
  /// Reads the keys if their folder has changed.
  void refresh();
  /// These three need `changing_`.
  void take_keys(const std::vector<service::Key>& keys);
  Expected<Doors> open_doors(const service::Key& key);
  /// Cuts its requests off, and saves or ends its sandboxes on another thread.
  void retire(Doors doors);

  const Setup& setup_;
  mcp::Catalog& catalog_;
  mcp::Catalog no_tools_;
  const service::KeyFolder keys_;
  service::Resources resources_;
  Doors operator_;

  /// Held while keys are read and doors open. It comes before `mutex_`.
  std::mutex changing_;
  /// Guards the rest, which only those who have `changing_` too may change.
  mutable std::mutex mutex_;
  /// What the folder looked like when it was read. Empty: it is to be read again.
  std::string stamp_;
  /// By the hash of the key.
  std::map<std::string, Entry, std::less<>> entries_;
  bool is_closed_ = false;
  /// The names of those whose former doors still have their folders. It needs `mutex_` alone.
  std::multiset<std::string> leaving_;
  std::condition_variable left_;
  service::Threads threads_;
};

}  // namespace cloche::server
