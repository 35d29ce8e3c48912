#include "service/allowance.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace cloche::service {

Allowance::Allowance(std::uint64_t cap)
    : whole_(new Whole{cap}), part_(new Part{whole_, UINT64_MAX}) {}

Allowance::Part::~Part() {
  const std::lock_guard lock(of->mutex);
  of->used -= used;
}

Allowance Allowance::part(std::optional<std::uint64_t> quota) const {
  Allowance other = *this;
  other.part_.reset(new Part{whole_, quota});
  return other;
}

Allowance::Verdict Allowance::take(std::uint64_t amount, std::uint64_t freed) {
  const std::lock_guard lock(whole_->mutex);
  const std::uint64_t own = part_->used - freed;
  const std::uint64_t left = whole_->cap - std::min(whole_->cap, whole_->used - freed);
  if (part_->quota && amount > *part_->quota - std::min(*part_->quota, own)) {
    return Verdict::kOverQuota;
  }
  if (amount > left) {
    return Verdict::kOverCap;
  }
  if (!part_->quota && own >= left && amount > freed) {
    return Verdict::kOverShare;
  }
  part_->used += amount;
  whole_->used += amount;
  return Verdict::kGranted;
}

void Allowance::force(std::uint64_t amount) {
  const std::lock_guard lock(whole_->mutex);
  part_->used += amount;
  whole_->used += amount;
}

void Allowance::give_back(std::uint64_t amount) {
  const std::lock_guard lock(whole_->mutex);
  part_->used -= amount;
  whole_->used -= amount;
}

std::uint64_t Allowance::used() const {
  const std::lock_guard lock(whole_->mutex);
  return part_->used;
}

std::uint64_t Allowance::used_by_all() const {
  const std::lock_guard lock(whole_->mutex);
  return whole_->used;
}

Error over_allowance(Allowance::Verdict verdict, std::string_view things, std::string_view flag,
                     std::string_view cure) {
  const bool is_quota = verdict == Allowance::Verdict::kOverQuota;
  return Error{cat("this key has ", is_quota ? "all of its quota" : "its share", " of ", things,
                   is_quota ? "" : ", and the rest is for other tenants", " (", flag,
                   " of `cloche keys create`); ", cure),
               EAGAIN};
}

}  // namespace cloche::service
