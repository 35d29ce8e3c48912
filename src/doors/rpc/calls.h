// The requests that run code, and what the server says to the client meanwhile: output and tools.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "cloche/session.h"
#include "cloche/tables.h"
#include "policy/fields.h"
#include "policy/offer.h"
#include "wire/rpc/peer.h"

namespace cloche::service {
class Tenant;
}

namespace cloche::rpc {

/// How often a guest that waits for a slow client looks whether it has been cancelled.
inline constexpr std::chrono::milliseconds kRoomWait(50);

/// The server's way to its client.
struct Client {
  std::shared_ptr<Peer> peer;
  /// Waits a moment for the client to catch up with the output. False if it has not.
  std::function<bool()> has_room;
  /// Null if the client has the authority of the user who started the server.
  const Offer* offer = nullptr;
  /// Whose offer that is.
  service::Tenant* tenant = nullptr;
  /// The tags of tables and images that it has said it reads. It gets plain data for the others.
  std::shared_ptr<std::atomic<Libraries>> libraries = std::make_shared<std::atomic<Libraries>>();
};

/// `call` as this client can read it.
Pending adapted_for(const Client& client, Pending call);

/// Makes each call of one of these tools a `tool` request to the client whose code made the call.
void forward_tools(std::vector<Tool>& tools);

/// The parameters that `run` and `resume` share.
class Call {
 public:
  explicit Call(Fields& params);

  /// Reads the parameters that only `resume` has, but for `approve`.
  void read_answer(Fields& params);

  const RunOptions& options() const { return options_; }

  /// Gives `start` the options, connected to the client, and returns its result as a value. It
  /// uses up the inputs.
  Expected<Value> perform(const Client& client, const Request& request,
                          const std::function<Expected<Result>(const RunOptions&)>& start);

 private:
  RunOptions options_;
  bool stream_ = false;
  bool paced_ = false;
  std::optional<Value::Bytes> stdin_;
};

}  // namespace cloche::rpc
