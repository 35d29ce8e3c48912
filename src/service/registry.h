// All of a tenant's live sandboxes, of every door: it counts, finds, tends and retires them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "service/capacity.h"
#include "service/hosted.h"

namespace cloche::service {

/// Any thread may call any method, and none waits for a sandbox. Its lock comes before a sandbox's.
class Registry {
 public:
  explicit Registry(const Caps& caps) : Registry(caps, Capacity(caps)) {}
  Registry(const Caps& caps, Capacity capacity) : caps_(caps), capacity_(std::move(capacity)) {}
  ~Registry() { close(); }

  const Caps& caps() const { return caps_; }
  Capacity& capacity() { return capacity_; }
  /// Counts the sandboxes that were to pause by themselves, and could not be saved whole.
  std::atomic<std::uint64_t>& losses() { return losses_; }

  /// These two are `kStopping` once it has been closed.
  Expected<void> check_open() const;
  Expected<void> add(const std::shared_ptr<Hosted>& sandbox);
  /// For one that has ended, which would otherwise stay until the next `tend`.
  void forget(const Hosted& sandbox);

  /// Null unless a live sandbox of this kind has the id, so no door finds another's.
  template <typename Kind>
  std::shared_ptr<Kind> find(std::string_view id) const {
    return std::dynamic_pointer_cast<Kind>(find_any(id));
  }
  template <typename Kind>
  std::vector<std::shared_ptr<Kind>> all() const {
    std::vector<std::shared_ptr<Kind>> found;
    const std::lock_guard lock(mutex_);
    for (const auto& [id, sandbox] : sandboxes_) {
      if (auto own = std::dynamic_pointer_cast<Kind>(sandbox); own && !own->has_ended()) {
        found.push_back(std::move(own));
      }
    }
    return found;
  }

  /// Has each sandbox that needs it tended, on other threads. Call it several times a second.
  void tend();
  /// Starts to retire every sandbox. None can be added afterwards.
  void begin_to_close();
  /// The same, and waits for that.
  void close();

 private:
  enum class Work : std::uint8_t { kTend, kRetire };

  std::shared_ptr<Hosted> find_any(std::string_view id) const;
  /// What it throws is logged, and costs no other sandbox anything.
  void work_on(Hosted& sandbox, Work work);
  /// Needs the lock. False if no thread can be had.
  bool in_background(const std::shared_ptr<Hosted>& sandbox, Work work);

  const Caps caps_;
  Capacity capacity_;
  std::atomic<std::uint64_t> losses_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Hosted>, std::less<>> sandboxes_;
  /// Those that a background thread works on.
  std::multiset<const Hosted*> busy_;
  std::condition_variable work_ended_;
  bool closed_ = false;
};

}  // namespace cloche::service
