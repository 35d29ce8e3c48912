// The caps on one tenant's sandboxes and memory, which all doors share.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "service/allowance.h"
#include "service/caps.h"

namespace cloche::service {

class Capacity {
 public:
  struct Use {
    std::uint32_t sandboxes = 0;
    std::uint64_t memory = 0;
  };

  /// Something that counts against the caps, and is given up when another sandbox needs its room.
  class Spare {
   public:
    explicit Spare(std::shared_ptr<void> held) : held_(std::move(held)) {}
    /// Null if it has been given up.
    std::shared_ptr<void> take() {
      const std::lock_guard lock(mutex_);
      return std::exchange(held_, nullptr);
    }

   private:
    std::mutex mutex_;
    std::shared_ptr<void> held_;
  };

  /// The operator's, which has all of `caps`.
  explicit Capacity(const Caps& caps)
      : sandboxes_(caps.max_sandboxes), memory_(caps.max_memory.value_or(UINT64_MAX)) {}
  /// A tenant's part of the same room.
  Capacity part(const Quotas& quotas) const;

  /// Counts a sandbox with these resolved options for as long as the result lives. Beyond a cap it
  /// is an error with the code EAGAIN.
  Expected<std::shared_ptr<void>> reserve(const Options& options);
  /// `held` owns a reservation. The oldest goes first.
  std::shared_ptr<Spare> spare(std::shared_ptr<void> held);
  Use use() const;
  /// Of all tenants.
  Use total() const;

 private:
  struct Spares {
    std::mutex mutex;
    std::deque<std::weak_ptr<Spare>> oldest_first;

    void add(const std::shared_ptr<Spare>& spare);
    /// False if there is none.
    bool give_up_one();
  };

  Allowance sandboxes_, memory_;
  std::shared_ptr<Spares> own_spares_ = std::make_shared<Spares>();
  std::shared_ptr<Spares> all_spares_ = std::make_shared<Spares>();
};

}  // namespace cloche::service
