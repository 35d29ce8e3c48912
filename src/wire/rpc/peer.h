// One end of a JSON-RPC 2.0 conversation, over any transport that carries whole messages.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>

#include "base/json.h"
#include "cloche/value.h"

namespace cloche::rpc {

enum FaultCode : std::int32_t {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kInternalError = -32603,
  kServerError = -32000,
  /// These two also end a request of ours, with no word from the other side.
  kClosed = -32099,
  kCancelled = -32800,
};

/// The protocol's error object.
struct Fault {
  std::int64_t code = kServerError;
  std::string message;
  Value data = {};
};

/// The fault for an exception that ended a request.
Fault fault_of(const std::exception& error);

using Outcome = std::variant<Value, Fault>;

/// A message with the members of `head`, and then `content` under `key`. Null params are left out.
Value envelope(Value::Map head, std::string_view key, Value content);
Value response(const Value& id, Outcome outcome);

/// A request or notification from the other side. Copies share it, and any thread may use one. The
/// first answer counts, and an answer to a notification is dropped.
class Request {
 public:
  /// Null for a notification.
  const Value& id() const;
  void answer(Outcome outcome) const;
  /// True once the other side has cancelled the request.
  bool cancelled() const;
  /// Runs `callback` once, on any thread, if the request is or gets cancelled before it is
  /// answered. It must not block. A later callback replaces an earlier one.
  void on_cancel(std::function<void()> callback) const;
  /// Acts as if the other side had cancelled the request.
  void cancel() const;
  /// From now on, `Peer::cancel_incoming` leaves it alone.
  void outlast_peer() const;

 private:
  friend class Peer;
  struct State;
  explicit Request(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Any thread may call any method. No lock is held while a handler or a callback runs.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  /// Runs on the thread that called `receive`, so it must not block: it answers later instead.
  using Handler = std::function<void(Value params, const Request& request)>;

  struct Setup {
    /// Delivers one message, which has no line break. Several threads may call it at once.
    std::function<void(std::string)> send;
    /// The notification that cancels a request, in both directions, and the key of its id.
    std::string cancel_method = "$/cancelRequest";
    std::string cancel_key = "id";
    /// False: a request that has been cancelled gets no response, as MCP wants it.
    bool answers_cancelled = true;
    /// The id of our first request. Peers that share a conversation each take a range.
    std::int64_t first_id = 1;
    /// A longer batch is refused whole. Its answers are held until the last one is there.
    std::size_t max_batch = 100'000;
    /// A message whose `decoded_json_size` is larger is refused before it is decoded.
    std::uint64_t max_decoded = kMaxDecodedJson;
    /// If set, it gets what is not JSON or is too long, with the reason, and nothing is answered.
    std::function<void(std::string_view text, std::string_view reason)> on_unreadable = {};
  };

  static std::shared_ptr<Peer> create(Setup setup);

  /// Takes requests and notifications alike. Call it before the first `receive`.
  void handle(std::string method, Handler handler);
  /// Replaces `write_json` as the way to a message's text. Call it before anything is sent.
  void write_with(std::string (*write)(const Value& message)) { write_ = write; }

  /// Acts on a message or a batch. What is not valid gets the protocol's error. A message that is
  /// too large to decode fails only the request that it makes or answers.
  void receive(std::string_view message);
  /// Answers a message that the transport could not pass on, such as one that is too long.
  void refuse(std::string_view reason) const;
  /// The same for a message of which the transport still has the `start`.
  void refuse_long(std::string_view start, std::string_view reason) const;
  /// Fails the request that a message makes or answers, which its `start` may be enough to tell.
  void refuse(std::string_view start, const Fault& fault);
  /// The decoded size of the messages whose `Request`s are still held, with an allowance for each.
  std::uint64_t backlog() const { return backlog_; }

  void notify(std::string_view method, Value params) const;
  /// `done` runs exactly once, on any thread. Returns the id, for `cancel`.
  std::int64_t request(std::string_view method, Value params, std::function<void(Outcome)> done);
  /// Tells the other side, and ends the request with `kCancelled`, unless it has ended.
  void cancel(std::int64_t id);

  /// Says that nothing more will be received: our requests, also later ones, end with `kClosed`.
  /// The other side's can still be answered.
  void close();
  /// Cancels every request of the other side that has no answer yet.
  void cancel_incoming();

 private:
  /// Gets a response, or null where none is due.
  using Respond = std::function<void(Value)>;

  explicit Peer(Setup setup) : setup_(std::move(setup)) {}
  /// Adds to the backlog for as long as the result lives. It keeps this peer alive too.
  std::shared_ptr<Peer> charge(std::uint64_t bytes);
  /// Sends a response, or a batch of them. If there is no memory for its text, sends errors
  /// instead.
  void send_response(Value reply) const;
  void receive_batch(Value::List messages, std::size_t size);
  void receive_one(Value message, const Respond& respond);
  void dispatch(const std::string& method, const Value& id, Value params, const Respond& respond);
  void cancel_incoming(const Value& id);
  /// Empty if the request has ended.
  std::function<void(Outcome)> take_outgoing(std::int64_t id);

  const Setup setup_;
  std::map<std::string, Handler> handlers_;
  std::string (*write_)(const Value&) = write_json;

  std::atomic<std::uint64_t> backlog_ = 0;
  std::mutex mutex_;
  /// By the JSON of the id.
  std::map<std::string, Request> incoming_;
  std::map<std::int64_t, std::function<void(Outcome)>> outgoing_;
  std::int64_t last_id_ = setup_.first_id - 1;
  bool closed_ = false;
};

}  // namespace cloche::rpc
