// The MCP server's methods, in both eras, apart from any transport.
#pragma once

#include <atomic>
#include <memory>

#include "doors/mcp/server/tool_call.h"
#include "service/request_queue.h"

namespace cloche::mcp {

/// The largest message that a client may send.
inline constexpr std::uint64_t kLargestRequest = 16 << 20;
/// The most memory that it may take once it is parsed. Code of that size fits.
inline constexpr std::uint64_t kLargestDecodedRequest = 2 * kLargestRequest;

/// What is known of one client: that of a pipe, or of a legacy conversation over HTTP.
struct Handshake {
  std::atomic<bool> done = false;
  std::atomic<bool> can_ask = false;
  std::atomic<bool> takes_links = false;
  std::atomic<bool> hides_content = false;
  OfferedFiles files;
};

class Server {
 public:
  /// The references must outlive it.
  Server(service::Handles::Setup setup, service::Registry& registry, Catalog& catalog);
  /// Interrupts the calls that are running, and waits for them.
  ~Server() { stopping_ = true; }

  /// Gives `peer` the server's methods. Several peers may share a handshake.
  void attach(const std::shared_ptr<rpc::Peer>& peer, const std::shared_ptr<Handshake>& handshake);
  Catalog& catalog() { return catalog_; }
  /// Waits until no call is running, but no longer than `patience`.
  void drain(std::chrono::milliseconds patience) { threads_.wait(patience); }

 private:
  using Work = std::function<rpc::Outcome(const Value& params, const Caller&)>;
  /// Answers `request` with the outcome of `work`, which runs on another thread.
  void answer_later(const Work& work, Value params, const rpc::Request& request,
                    const Caller& caller);
  /// Adds the upstream servers' instructions to the result that opens a conversation.
  Value greet(Value::Map result, const Caller& caller);
  rpc::Outcome list_resources(const Caller& caller);
  rpc::Outcome read_resource(std::string_view uri, const Caller& caller);
  void subscribe(const Value& params, const rpc::Request& request, const Caller& caller);

  Catalog& catalog_;
  service::Handles sessions_;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::size_t> subscriptions_ = 0;
  service::Threads threads_;
};

}  // namespace cloche::mcp
