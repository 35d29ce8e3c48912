// Answers kept under their Idempotency-Key, so that a request that is sent again acts only once.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/errors.h"
#include "http/message.h"

namespace cloche::e2b {

class Replays {
 public:
  /// The outcome of `act`, or the answer that it gave before to this key and the same request. A
  /// failure is not kept. Any thread may call it.
  Expected<HttpResponse> once(std::string_view key, const HttpRequest& request,
                              const std::function<Expected<HttpResponse>()>& act);
  /// `digest` is the key's SHA-256.
  bool knows(const std::string& digest) {
    const std::lock_guard lock(mutex_);
    return entries_.contains(digest);
  }

 private:
  struct Entry {
    std::string digest;
    /// Unset while the first request is being served.
    std::optional<HttpResponse> response = {};
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  /// The keys of those that have an answer, oldest first.
  std::deque<std::string> answered_;
  std::size_t bytes_ = 0;
};

}  // namespace cloche::e2b
