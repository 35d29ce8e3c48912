#include "service/replicas/directory.h"

#include <algorithm>
#include <thread>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace cloche::service::replicas {
namespace {

constexpr std::size_t kMostRemembered = 32 << 10;
constexpr int kMostContests = 100;

std::string key_of(const Thing& thing) { return write_json(thing.to_value()); }

bool says_it_has(const Value& answer) { return !answer["has"].is_null(); }

bool says_it_claims(const Value& answer) {
  return says_it_has(answer) || answer["claim"].text() == "settled";
}

}  // namespace

Value Thing::to_value() const {
  // Two names that are not UTF-8 must not become one in JSON.
  return Value::Map{
      {"tenant", tenant ? *tenant : Value()}, {"kind", kind}, {"name", percent_encode(name)}};
}

Value Directory::reply(const Value& question) {
  const bool drops = !question["drop"].is_null();
  const Value& named = question[drops ? "drop" : "find"];
  const Thing thing{
      named["tenant"].is_null() ? std::nullopt : std::optional(cat(named["tenant"].text())),
      cat(named["kind"].text()), http::percent_decode(named["name"].text())};
  std::unique_lock lock(mutex_);
  const auto claimed = claims_.find(key_of(thing));
  if (drops) {
    // With the lock, so that no new one is made between the look and the removal.
    if (claimed == claims_.end()) {
      holdings_.drop(thing);
    }
    return {};
  }
  // The claim is looked at first, since it ends only after its thing has been made.
  const Value claim = claimed == claims_.end()     ? Value()
                      : claimed->second.is_settled ? "settled"
                                                   : "asking";
  lock.unlock();
  const bool could_tell = holdings_.can_tell(thing);
  const Value has = holdings_.describe(thing);
  if (has.is_null() && !(could_tell && holdings_.can_tell(thing))) {
    return {};
  }
  return Value::Map{{"claim", claim}, {"has", has}};
}

std::optional<Replica> Directory::recall(const std::string& key) {
  std::unique_lock lock(mutex_);
  const auto& among = recent_.contains(key) ? recent_ : older_;
  const auto found = among.find(key);
  if (found == among.end()) {
    return std::nullopt;
  }
  const std::string instance = found->second;
  lock.unlock();
  const std::vector<Replica> present = peers_.view().present;
  const auto owner = std::ranges::find(present, instance, &Replica::instance);
  return owner != present.end() ? std::optional(*owner) : std::nullopt;
}

void Directory::remember(const std::string& key, const std::string& instance) {
  const std::lock_guard lock(mutex_);
  if (recent_.size() >= kMostRemembered) {
    older_ = std::exchange(recent_, {});
  }
  recent_[key] = instance;
}

Expected<Directory::Place> Directory::find(const Thing& thing, Naming naming) {
  const bool is_only_one = naming == Naming::kId || naming == Naming::kName;
  const std::string key = key_of(thing);
  if (const auto owner = naming == Naming::kId ? recall(key) : std::nullopt) {
    return Place{owner};
  }
  Place place{.description = holdings_.describe(thing)};
  if (is_only_one && !place.description.is_null()) {
    return place;
  }
  const Peers::Answers answers =
      peers_.ask(Value::Map{{"find", thing.to_value()}},
                 [&](const Value& answer) { return is_only_one && says_it_has(answer); });
  for (const auto& [replica, answer] : answers.given) {
    if (says_it_has(answer) &&
        answer["has"]["since"].integer() >= place.description["since"].integer()) {
      place = {replica, answer["has"]};
    }
  }
  if (!answers.is_complete && (place.description.is_null() || naming == Naming::kTag)) {
    return replica_is_away();
  }
  if (place.owner && naming == Naming::kId) {
    remember(key, place.owner->instance);
  }
  return place;
}

std::shared_ptr<void> Directory::hold(const std::string& key, bool& was_settled) {
  {
    std::unique_lock lock(mutex_);
    settled_.wait(lock, [&] { return !claims_.contains(key) || claims_[key].is_settled; });
    was_settled = ++claims_[key].holders > 1;
  }
  return {this, [this, key](void*) {
            const std::lock_guard lock(mutex_);
            if (--claims_[key].holders == 0) {
              claims_.erase(key);
              settled_.notify_all();
            }
          }};
}

void Directory::settle(const std::string& key) {
  const std::lock_guard lock(mutex_);
  claims_[key].is_settled = true;
  settled_.notify_all();
}

// Each marks its claim before it asks, so of two that want a name at once, at least one sees the
// other. Whoever sees a rival that is still asking steps back for a random time.
Expected<Directory::Place> Directory::claim(const Thing& thing) {
  const std::string key = key_of(thing);
  for (int contest = 0; contest < kMostContests; ++contest) {
    bool was_settled = false;
    std::shared_ptr<void> held = hold(key, was_settled);
    Peers::Answers answers;
    if (!was_settled && holdings_.describe(thing).is_null()) {
      answers = peers_.ask(Value::Map{{"find", thing.to_value()}}, says_it_claims);
    }
    bool is_contested = false;
    for (const auto& [replica, answer] : answers.given) {
      if (says_it_claims(answer)) {
        return Place{replica, answer["has"]};
      }
      is_contested = is_contested || !answer["claim"].is_null();
    }
    if (!answers.is_complete) {
      return replica_is_away();
    }
    if (!is_contested) {
      settle(key);
      return Place{.claim = std::move(held)};
    }
    held.reset();
    std::this_thread::sleep_for(
        std::chrono::milliseconds(std::stoi(random_hex(1), nullptr, 16) % (8 * (contest + 1))));
  }
  return refusal(ErrorKind::kStopping, "several replicas want this name at once; try again");
}

Expected<Directory::Place> Directory::begin_replacing(const Thing& thing) {
  // One that is away would come back with the old one.
  if (!peers_.ask(Value::Map{{"find", thing.to_value()}}).is_complete) {
    return replica_is_away();
  }
  bool was_settled = false;
  Place place{.claim = hold(key_of(thing), was_settled)};
  settle(key_of(thing));
  return place;
}

void Directory::drop_others(const Thing& thing) const {
  peers_.ask(Value::Map{{"drop", thing.to_value()}});
}

}  // namespace cloche::service::replicas
