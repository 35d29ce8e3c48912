#include "session/attention.h"

namespace cloche {

void Attention::raise() {
  raised_ = true;
  if (sleeping_) {
    const std::lock_guard lock(mutex_);
    if (wakeup_) {
      wakeup_->signal();
    }
  }
}

int Attention::descriptor() {
  const std::lock_guard lock(mutex_);
  if (!wakeup_) {
    if (auto made = Wakeup::create()) {
      wakeup_ = *std::move(made);
    }
  }
  return wakeup_ ? wakeup_->fd() : -1;
}

void Attention::release_descriptor() {
  const std::lock_guard lock(mutex_);
  wakeup_.reset();
}

}  // namespace cloche
