// Performs a service's action as a session would, and keeps the answer.
#pragma once

#include <mutex>

#include "broker/service.h"

namespace cloche {

class RecordedAnswer : public Reply::Sink {
 public:
  void resolve(const Value& given) override { value = given; }
  void reject(const Failure& given) override { failure = given; }

  bool cancelled() const override {
    const std::lock_guard lock(mutex_);
    return cancelled_;
  }

  void on_cancel(std::function<void()> callback) override {
    const std::lock_guard lock(mutex_);
    callback_ = std::move(callback);
  }

  void cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    if (callback_) {
      callback_();
    }
  }

  Value value;
  /// Its name is empty after a success.
  Failure failure{.name = ""};

 private:
  mutable std::mutex mutex_;
  bool cancelled_ = false;
  std::function<void()> callback_;
};

inline std::shared_ptr<RecordedAnswer> answer_of(const Action& action) {
  auto answer = std::make_shared<RecordedAnswer>();
  action.perform(Reply(answer));
  return answer;
}

}  // namespace cloche
