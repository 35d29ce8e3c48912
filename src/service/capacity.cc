#include "service/capacity.h"

#include "base/text.h"

namespace cloche::service {

Capacity Capacity::part(const Quotas& quotas) const {
  Capacity other = *this;
  other.sandboxes_ = sandboxes_.part(quotas.sandboxes);
  other.memory_ = memory_.part(quotas.memory);
  other.own_spares_ = std::make_shared<Spares>();
  return other;
}

Expected<std::shared_ptr<void>> Capacity::reserve(const Options& options) {
  using enum Allowance::Verdict;
  const std::uint64_t bytes = options.memory.value_or(0);
  for (;;) {
    const Allowance::Verdict count = sandboxes_.take(1);
    const Allowance::Verdict verdict = count == kGranted ? memory_.take(bytes) : count;
    if (verdict == kGranted) {
      // It may outlive this object.
      return std::shared_ptr<void>(
          this, [sandboxes = sandboxes_, memory = memory_, bytes](void* /*unused*/) mutable {
            sandboxes.give_back(1);
            memory.give_back(bytes);
          });
    }
    if (count == kGranted) {
      sandboxes_.give_back(1);
    }
    // Another tenant's spare goes only if the server itself is full.
    if (own_spares_->give_up_one() || (verdict == kOverCap && all_spares_->give_up_one())) {
      continue;
    }
    if (verdict != kOverCap) {
      return count == kGranted ? over_allowance(verdict, "memory", "--max-memory",
                                                "end a sandbox, ask for less, or try again later")
                               : over_allowance(verdict, "sandboxes", "--max-sandboxes",
                                                "end one, or try again later");
    }
    return Error{count == kGranted
                     ? cat("a sandbox of ", describe_size(bytes), " would take the server beyond ",
                           describe_size(memory_.cap()),
                           " of memory (--max-memory); end one, ask for less, or try again later")
                     : cat("the server runs its most sandboxes, ", sandboxes_.cap(),
                           " (--max-sandboxes); end one, or try again later"),
                 EAGAIN};
  }
}

void Capacity::Spares::add(const std::shared_ptr<Spare>& spare) {
  const std::lock_guard lock(mutex);
  std::erase_if(oldest_first, [](const auto& earlier) { return earlier.expired(); });
  oldest_first.push_back(spare);
}

bool Capacity::Spares::give_up_one() {
  std::unique_lock lock(mutex);
  if (oldest_first.empty()) {
    return false;
  }
  const std::shared_ptr<Spare> oldest = oldest_first.front().lock();
  oldest_first.pop_front();
  lock.unlock();
  if (oldest) {
    oldest->take();
  }
  return true;
}

std::shared_ptr<Capacity::Spare> Capacity::spare(std::shared_ptr<void> held) {
  auto spare = std::make_shared<Spare>(std::move(held));
  own_spares_->add(spare);
  all_spares_->add(spare);
  return spare;
}

Capacity::Use Capacity::use() const {
  return {static_cast<std::uint32_t>(sandboxes_.used()), memory_.used()};
}

Capacity::Use Capacity::total() const {
  return {static_cast<std::uint32_t>(sandboxes_.used_by_all()), memory_.used_by_all()};
}

}  // namespace cloche::service
