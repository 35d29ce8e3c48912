#pragma once

#include <pthread.h>

#include <atomic>
#include <thread>

namespace cloche {

/// The process's one `T`, made on first use and never destroyed, so that its threads may outlive
/// `main`. A forked child gets a new one: the parent's threads, locks and children are not its own.
template <typename T>
T& per_process() {
  static std::atomic<T*> instance = nullptr;
  static std::atomic<bool> claimed = false;
  [[maybe_unused]] static const int kRegistered = ::pthread_atfork(nullptr, nullptr, [] {
    instance = nullptr;
    claimed = false;
  });
  while (instance == nullptr) {
    if (claimed.exchange(true)) {
      std::this_thread::yield();
    } else {
      instance = new T;
    }
  }
  return *instance;
}

}  // namespace cloche
