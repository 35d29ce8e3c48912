// The server's end of Streamable HTTP.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "doors/mcp/server/server.h"
#include "http/exchange.h"

namespace cloche::mcp {

/// Whether it is a notification or a response, or a batch of them.
bool needs_no_answer(const Value& message);

class Endpoint {
 public:
  /// `server` must outlive it.
  explicit Endpoint(Server& server) : server_(server) {}

  /// Serves one request that has been admitted, and blocks for as long as its response lasts.
  void handle(http::Exchange& exchange);
  /// A refusal as a JSON-RPC error.
  static std::string explain(const http::Refusal& refusal);

  /// What another replica needs to serve a legacy conversation. Null unless it began here.
  Value describe(std::string_view conversation);
  bool knows(std::string_view conversation);
  /// Lets the requests of a conversation that began elsewhere use the sessions that are here.
  void adopt(const std::string& conversation, const Value& description);

 private:
  /// What a legacy client's requests share, under their `Mcp-Session-Id`.
  class Conversation;

  void post_modern(http::Exchange& exchange, const Value& message);
  void post_legacy(http::Exchange& exchange, const Value& message);
  void stream_changes(http::Exchange& exchange, Conversation& conversation);
  /// It needs the lock.
  std::shared_ptr<Conversation> add_conversation(std::string id, bool is_adopted);
  std::shared_ptr<Conversation> begin_conversation();
  /// Null, and the request has been refused, if it names none that is known.
  std::shared_ptr<Conversation> conversation_of(http::Exchange& exchange);

  Server& server_;
  std::mutex mutex_;
  /// The last used comes first.
  std::list<std::shared_ptr<Conversation>> conversations_;
};

}  // namespace cloche::mcp
