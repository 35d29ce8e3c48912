// envd's service filesystem.Filesystem.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "doors/e2b/connect.h"

namespace cloche::e2b {

class Filesystem {
 public:
  explicit Filesystem(Computer& computer) : computer_(computer) {}

  Expected<void> answer(std::string_view method, Call& call);

 private:
  struct Watcher {
    std::string folder;
    bool with_entries = false;
    std::unique_ptr<Feed<FileEvent>> feed;
    /// A feed is for one reader.
    std::mutex reading;
  };

  Expected<Value> answer_unary(std::string_view method, Call& call, const Value& request);
  Expected<std::shared_ptr<Watcher>> watch(const Value& request);
  Value describe(const Watcher& watcher, const FileEvent& event);
  Expected<void> stream_events(Call& call, const Value& request);
  Expected<Value> create_watcher(const Value& request);
  Expected<Value> take_events(std::string_view id);
  Expected<Value> remove_watcher(std::string_view id);

  Computer& computer_;
  std::mutex mutex_;
  /// Those that clients poll, by id.
  std::map<std::string, std::shared_ptr<Watcher>, std::less<>> watchers_;
};

}  // namespace cloche::e2b
