// The requests that run code, and what the server says to the client meanwhile: output and tools.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "cloche/session.h"
#include "doors/rpc/fields.h"
#include "doors/rpc/peer.h"

namespace cloche::rpc {

/// The server's way to its client.
struct Client {
  std::shared_ptr<Peer> peer;
  /// Waits a moment for the client to catch up with the output. False if it has not.
  std::function<bool()> has_room;
};

/// Makes each call of one of these tools a `tool` request to the client whose code made the call.
void forward_tools(std::vector<Tool>& tools);

/// The parameters that `run` and `resume` share.
class Call {
 public:
  explicit Call(Fields& params);

  /// Gives `start` the options, connected to the client, and returns its result as a value.
  Expected<Value> perform(const Client& client, const Request& request,
                          const std::function<Expected<Result>(const RunOptions&)>& start) const;

 private:
  RunOptions options_;
  bool stream_ = false;
  std::optional<Value::Bytes> stdin_;
};

}  // namespace cloche::rpc
