#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "session/computer/computer.h"

namespace cloche::computer {

/// What lies between a feed and the thread that fills it. It has a lock of its own, so that the
/// reader never waits for the guest.
template <typename Event>
class EventQueue {
 public:
  /// `filler` is signalled when the reader has gone, or has emptied a queue that was full.
  EventQueue(Wakeup readable, std::shared_ptr<const Wakeup> filler, std::size_t capacity)
      : readable_(std::move(readable)), filler_(std::move(filler)), capacity_(capacity) {}

  /// `change` gets the events that wait, and returns how many bytes it has added to them.
  template <typename Change>
  void add(Change&& change) {
    const std::lock_guard lock(mutex_);
    if (!ending_) {
      if (events_.empty()) {
        readable_.signal();
      }
      bytes_ += change(events_);
    }
  }
  /// The first reason stands.
  void end(const Error& why) {
    const std::lock_guard lock(mutex_);
    ending_ = ending_.value_or(why);
    readable_.signal();
  }
  bool is_full() const {
    const std::lock_guard lock(mutex_);
    return bytes_ >= capacity_;
  }
  bool has_ended() const {
    const std::lock_guard lock(mutex_);
    return ending_.has_value();
  }

  /// The reading side. The queue ends with it.
  class Reader final : public Feed<Event> {
   public:
    explicit Reader(std::shared_ptr<EventQueue> queue) : queue_(std::move(queue)) {}
    ~Reader() override {
      if (!queue_->has_ended()) {
        queue_->end({"the reader has gone", ECANCELED});
        queue_->filler_->signal();
      }
    }
    int fd() const override { return queue_->readable_.fd(); }
    Expected<std::vector<Event>> take() override { return queue_->take(); }

   private:
    std::shared_ptr<EventQueue> queue_;
  };

 private:
  Expected<std::vector<Event>> take() {
    const std::lock_guard lock(mutex_);
    if (ending_ && events_.empty()) {
      return *ending_;
    }
    if (!ending_) {
      readable_.clear();
    }
    if (std::exchange(bytes_, 0) >= capacity_) {
      filler_->signal();
    }
    return std::exchange(events_, {});
  }

  const Wakeup readable_;
  const std::shared_ptr<const Wakeup> filler_;
  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::vector<Event> events_;
  std::size_t bytes_ = 0;
  std::optional<Error> ending_;
};

}  // namespace cloche::computer
