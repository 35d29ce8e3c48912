#include "session/store/file_journal.h"

#include <algorithm>

#include "base/errors.h"
#include "session/computer/file_changes.h"

namespace cloche {

Expected<bool> FileJournal::catch_up(computer::Agent& agent) {
  using computer::kMostChanges;
  const auto held = hold();
  const std::optional<std::string> changes =
      CLOCHE_TAKE(computer::collect_changes(agent, kMostChanges - std::min(size_, kMostChanges)));
  if (!changes || changes->empty()) {
    return changes.has_value();
  }
  if (const Expected<void> stored = store_.add_changes(name_, size_, *changes); !stored) {
    agent.forget_changes();
    return stored.error();
  }
  size_ += changes->size();
  return true;
}

void FileJournal::set_size(std::size_t bytes) {
  const auto held = hold();
  size_ = bytes;
}

std::size_t FileJournal::size() {
  const auto held = hold();
  return size_;
}

}  // namespace cloche
