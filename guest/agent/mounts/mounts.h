#pragma once

#include <map>
#include <memory>
#include <string>

#include "cloche/value.h"
#include "wire/channel.h"

namespace cloche::agent {

class Relay;

/// The host's folders and files in a guest that has no other way to them than the channel.
class Mounts {
 public:
  /// With the first mount, `host` is replaced by a channel that goes through a `Relay`.
  explicit Mounts(Channel& host);
  ~Mounts();

  /// The request `mounts`.
  Expected<Value> show(const Value& argument, bool held);

 private:
  struct Wanted {
    bool is_file = false;
    bool writable = false;
  };
  using Table = std::map<std::string, Wanted>;
  struct Shown {
    bool is_file = false;
    /// Leads to the mount without a path, whose folders may be in a mount that no longer answers.
    Fd root;
    bool made_its_place = false;
  };

  Expected<void> start_relay(bool held);
  void withdraw_all_but(const Table& wanted);
  Expected<void> arrange(const Table& wanted);
  Expected<void> mount(const std::string& path, bool is_file);

  Channel& host_;
  std::unique_ptr<Relay> relay_;
  std::map<std::string, Shown> shown_;
};

}  // namespace cloche::agent
