// The other replicas of a server: which are there, and how to speak to them.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/crypto.h"
#include "base/spin.h"
#include "cloche/value.h"
#include "http/exchange.h"
#include "service/replicas/link.h"

namespace cloche::service::replicas {

/// Where replicas put their questions.
inline constexpr std::string_view kPeerPath = "/peer";

struct Replica {
  /// Random, and new at each start, so that it stands for one process wherever that listens.
  std::string instance;
  Endpoint endpoint;
};

/// What a client is told while a replica that may have what it wants does not answer.
Error replica_is_away();

/// Greets each address every second. Any thread may call any method.
class Peers {
 public:
  struct Setup {
    /// A name stands for all of its addresses. This replica may be among them.
    std::vector<Endpoint> entries;
    /// How many there should be, with this one. 0: one for each entry. The highest that any
    /// replica knows holds for all.
    std::uint32_t count = 0;
    std::string key = {};
    /// Where this one listens.
    Endpoint own = {};
  };

  struct View {
    /// All but this one.
    std::vector<Replica> present;
    std::size_t away = 0;
  };

  struct Answers {
    std::vector<std::pair<Replica, Value>> given;
    /// Whether every other replica is among them.
    bool is_complete = true;
  };

  explicit Peers(Setup setup);
  ~Peers();

  /// Waits until each address has been tried once.
  View view() const;

  /// Puts a question to all the others at once. Null is no answer. It stops waiting at an answer
  /// that `suffices`.
  Answers ask(const Value& question, const std::function<bool(const Value&)>& suffices = {}) const;
  /// Serves `kPeerPath`. `reply` gets the questions of replicas that have shown the key.
  void answer(http::Exchange& exchange, const std::function<Value(const Value&)>& reply);

  /// Has `replica` answer the request, which it passes on no further. `more` replace its headers.
  Expected<void> pass(const Replica& replica, http::Exchange& exchange, Headers more) const;
  /// The same for all of them, with this one first. It lacks those that do not answer.
  std::vector<HttpResponse> send_to_all(const HttpRequest& request, bool& is_complete) const;
  /// Whether another replica has passed this request on. It takes the mark off.
  Expected<bool> was_passed(http::Exchange& exchange) const;

 private:
  struct Member {
    Endpoint endpoint;
    /// The last that answered there. Empty if none has.
    std::string instance = {};
    bool answers = false;
    /// False for one that is known only because it has greeted this one.
    bool is_listed = false;
    Clock::time_point heard = {};
    /// How many replicas it was told of.
    std::uint32_t count = 0;
    /// The last that was logged.
    std::string trouble = {};
  };

  bool is_present(std::string_view instance) const;
  void keep_in_touch();
  void greet_all();
  void note_greeting(const Endpoint& endpoint, const Expected<Value>& answer,
                     Clock::time_point began);

  const Setup setup_;
  const std::string instance_ = random_hex(8);
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  /// By the text of their endpoints.
  std::map<std::string, Member> members_;
  /// For each entry, what it last resolved to.
  std::vector<std::vector<Endpoint>> resolved_;
  bool has_looked_ = false, is_stopping_ = false;
  std::thread thread_;
};

}  // namespace cloche::service::replicas
