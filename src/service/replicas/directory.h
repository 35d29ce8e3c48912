// Which replica has a thing. Nothing is shared or stored: each says what it has when it is asked.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "service/replicas/peers.h"

namespace cloche::service::replicas {

struct Thing {
  /// Unset for a request that shows a token in place of a key.
  std::optional<std::string> tenant;
  /// The doors choose the kinds.
  std::string kind, name;

  Value to_value() const;
};

enum class Naming : std::uint8_t {
  /// It never moves, and its name is never used again, so its owner is remembered.
  kId,
  /// One replica has it, but perhaps another than before.
  kName,
  /// Several may have one of this name for a moment, and the newest counts.
  kReplaced,
  /// The same for good, so it cannot be told while any replica is away.
  kTag,
};

/// Any thread may call any method. An error is `replica_is_away`.
class Directory {
 public:
  struct Holdings {
    /// Null unless this replica has it. Else a map, whose `since` is larger for a newer one.
    std::function<Value(const Thing&)> describe;
    /// False while `describe` may miss what is here.
    std::function<bool(const Thing&)> can_tell;
    /// Another replica has replaced it.
    std::function<void(const Thing&)> drop;
  };

  struct Place {
    /// Unset if it is here, or nowhere.
    std::optional<Replica> owner = {};
    /// What that owner has said of it, unless it was remembered.
    Value description = {};
    /// While this lives, the thing counts as being here.
    std::shared_ptr<void> claim = {};
  };

  /// `peers` must outlive it, and it must outlive its claims.
  Directory(Peers& peers, Holdings holdings) : peers_(peers), holdings_(std::move(holdings)) {}

  Expected<Place> find(const Thing& thing, Naming naming);
  /// The replica that has or claims it, or else a claim. No two replicas have one at once.
  Expected<Place> claim(const Thing& thing);
  /// To be called before a thing is made here that replaces any other of its name. Hold the claim
  /// until `drop_others` has returned, so that two that do so at once cannot drop each other's.
  Expected<Place> begin_replacing(const Thing& thing);
  void drop_others(const Thing& thing) const;

  /// What this replica says to another's question.
  Value reply(const Value& question);

 private:
  struct Claim {
    std::size_t holders = 0;
    /// False while its first holder is still asking the others.
    bool is_settled = false;
  };

  /// Waits until any claim that there is has been settled, and says whether there was one.
  std::shared_ptr<void> hold(const std::string& key, bool& was_settled);
  void settle(const std::string& key);
  std::optional<Replica> recall(const std::string& key);
  void remember(const std::string& key, const std::string& instance);

  Peers& peers_;
  const Holdings holdings_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::map<std::string, Claim> claims_;
  /// Instances, by key. When the first is full, it takes the place of the second.
  std::map<std::string, std::string> recent_, older_;
};

}  // namespace cloche::service::replicas
