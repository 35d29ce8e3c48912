// How much of one thing a tenant may have, and all tenants together.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "cloche/error.h"

namespace cloche::service {

/// One tenant's part of something that a server has a limited amount of. Copies share the count,
/// and any thread may use one.
///
/// A tenant that has no quota can have more only while it has less than is left. So one alone gets
/// half, and however many there are, they leave room for the next.
class Allowance {
 public:
  enum class Verdict : std::uint8_t { kGranted, kOverQuota, kOverShare, kOverCap };

  /// All that the server has. What is taken through this one is the operator's, and has no quota.
  explicit Allowance(std::uint64_t cap);
  /// Another part of the same whole.
  Allowance part(std::optional<std::uint64_t> quota) const;

  /// `freed` is about to be given back, and does not count.
  Verdict take(std::uint64_t amount, std::uint64_t freed = 0);
  /// For what is there already, and cannot be refused.
  void force(std::uint64_t amount);
  void give_back(std::uint64_t amount);

  std::uint64_t used() const;
  std::uint64_t used_by_all() const;
  std::uint64_t cap() const { return whole_->cap; }
  std::uint64_t quota() const { return part_->quota.value_or(cap()); }

 private:
  struct Whole {
    std::uint64_t cap = 0;
    /// Guards each part's count too.
    std::mutex mutex = {};
    std::uint64_t used = 0;
  };
  struct Part {
    std::shared_ptr<Whole> of;
    std::optional<std::uint64_t> quota;
    std::uint64_t used = 0;
    /// What a tenant that has gone still had is the others' again.
    ~Part();
  };

  std::shared_ptr<Whole> whole_;
  std::shared_ptr<Part> part_;
};

/// The error for `kOverQuota` and `kOverShare`. It has the code EAGAIN.
Error over_allowance(Allowance::Verdict verdict, std::string_view things, std::string_view flag,
                     std::string_view cure);

}  // namespace cloche::service
