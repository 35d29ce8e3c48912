#include "doors/mcp/server/endpoint.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "doors/mcp/headers.h"
#include "doors/mcp/server/outbox.h"
#include "http/json_body.h"
#include "http/status.h"

namespace cloche::mcp {
namespace {

constexpr std::size_t kMostConversations = 1024;
/// How many requests of ours one POST can make before its ids meet those of the next.
constexpr std::int64_t kIdsPerPost = 1 << 20;

void refuse(http::Exchange& exchange, int status, const rpc::Fault& fault, const Value& id = {}) {
  exchange.respond(http::json_response(status, rpc::response(id, fault)));
}

/// Null, and the request has been refused, if there can be none.
std::shared_ptr<Outbox> open_outbox(http::Exchange& exchange) {
  auto outbox = Outbox::create();
  if (!outbox) {
    refuse(exchange, 503, {rpc::kInternalError, outbox.error().message});
    return nullptr;
  }
  return *std::move(outbox);
}

std::optional<rpc::Fault> check_headers(const http::Exchange& exchange, const Value& message) {
  const Value& params = message["params"];
  const std::string_view method = message["method"].text();
  std::vector<std::pair<std::string_view, std::string_view>> expected{
      {"mcp-protocol-version", params["_meta"][kVersionKey].text()}, {"mcp-method", method}};
  if (method == "tools/call" || method == "resources/read") {
    expected.emplace_back("mcp-name", params[method == "tools/call" ? "name" : "uri"].text());
  }
  for (const auto& [name, value] : expected) {
    const auto has_name = [key = name](const Header& header) {
      return lowercase(header.name) == key;
    };
    const std::string_view given = exchange.header(name);
    if (std::ranges::count_if(exchange.request().headers, has_name) != 1 ||
        (name == "mcp-name" ? decode_header_value(given) != value : given != value)) {
      return rpc::Fault{kHeaderMismatch,
                        cat("the header ", name, " must be given once, and match the body")};
    }
  }
  return std::nullopt;
}

}  // namespace

bool needs_no_answer(const Value& message) {
  if (!message.items().empty()) {
    return std::ranges::all_of(message.items(), needs_no_answer);
  }
  const bool is_response = !message["result"].is_null() || !message["error"].is_null();
  const auto is_id = [](const auto& entry) { return entry.first.text() == "id"; };
  return message["method"].text().empty() ? is_response
                                          : std::ranges::none_of(message.entries(), is_id);
}

/// Each POST has a peer of its own, so that what a call sends goes to its own response. A
/// cancellation or an answer comes in another POST, and is offered to all of them.
class Endpoint::Conversation {
 public:
  Conversation(std::string own_id, bool adopted)
      : id(std::move(own_id)),
        is_adopted(adopted),
        // The ids of each replica's requests must differ, since all of them see each answer.
        posts_(adopted ? std::stoll(random_hex(4), nullptr, 16) : 0) {}

  const std::string id;
  const bool is_adopted;
  const std::shared_ptr<Handshake> handshake = std::make_shared<Handshake>();
  std::atomic<bool> ended = false;
  /// Only the latest GET announces changes.
  std::atomic<std::uint64_t> streams = 0;

  std::shared_ptr<rpc::Peer> add_peer(std::function<void(std::string)> send) {
    const std::lock_guard lock(mutex_);
    std::erase_if(peers_, [](const auto& peer) { return peer.expired(); });
    rpc::Peer::Setup setup = peer_setup(std::move(send));
    setup.first_id = ++posts_ * kIdsPerPost;
    auto peer = rpc::Peer::create(std::move(setup));
    peers_.push_back(peer);
    return peer;
  }

  void for_each_peer(const std::function<void(rpc::Peer&)>& action) {
    std::unique_lock lock(mutex_);
    const auto peers = peers_;
    lock.unlock();
    for (const auto& weak : peers) {
      if (const auto peer = weak.lock()) {
        action(*peer);
      }
    }
  }

  void end() {
    ended = true;
    for_each_peer([](rpc::Peer& peer) { peer.cancel_incoming(); });
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<rpc::Peer>> peers_;
  std::int64_t posts_;
};

std::string Endpoint::explain(const http::Refusal& refusal) {
  return write_json(rpc::response({}, rpc::Fault{rpc::kInvalidRequest, refusal.reason}));
}

void Endpoint::handle(http::Exchange& exchange) {
  const HttpRequest& request = exchange.request();
  if (request.method == "POST") {
    if (!lowercase(exchange.header("content-type")).starts_with("application/json")) {
      refuse(exchange, 415, {rpc::kInvalidRequest, "the Content-Type must be application/json"});
      return;
    }
    if (const auto read = exchange.read_whole_body(kLargestRequest); !read) {
      refuse(exchange, http::status_of(read.error()), {rpc::kInvalidRequest, read.error().message});
      return;
    }
    const auto message = http::parse_body(exchange, request.body);
    const std::string_view version = exchange.header("mcp-protocol-version");
    if (!message) {
      const int status = http::status_of(message.error());
      refuse(exchange, status,
             {status == 400 ? rpc::kParseError : rpc::kInvalidRequest, message.error().message},
             status == 400 ? Value() : outline_json(request.body)["id"]);
    } else if (!(*message)["params"]["_meta"][kVersionKey].is_null() ||
               (!version.empty() && !is_legacy_version(version))) {
      post_modern(exchange, *message);
    } else {
      post_legacy(exchange, *message);
    }
  } else if ((request.method != "GET" && request.method != "DELETE") ||
             exchange.header("mcp-session-id").empty()) {
    exchange.respond({405, {}, {{"Allow", "POST"}}, {}});
  } else if (const auto conversation = conversation_of(exchange)) {
    if (request.method == "GET") {
      stream_changes(exchange, *conversation);
      return;
    }
    conversation->end();
    {
      const std::lock_guard lock(mutex_);
      conversations_.remove(conversation);
    }
    exchange.respond({.status = 200});
  }
}

void Endpoint::post_modern(http::Exchange& exchange, const Value& message) {
  if (needs_no_answer(message)) {
    exchange.respond({.status = 202});
    return;
  }
  std::optional<rpc::Fault> fault = check_envelope(message["params"]);
  fault = fault ? fault : check_headers(exchange, message);
  fault = fault ? fault : check_version(message["params"]);
  if (fault) {
    refuse(exchange, 400, *fault, message["id"]);
  } else if (const auto outbox = open_outbox(exchange)) {
    const auto peer = rpc::Peer::create(peer_setup(outbox->sender()));
    server_.attach(peer, std::make_shared<Handshake>());
    peer->receive(exchange.request().body);
    if (!outbox->deliver(exchange, {.is_modern = true})) {
      peer->cancel_incoming();
    }
  }
}

void Endpoint::post_legacy(http::Exchange& exchange, const Value& message) {
  const bool opens = message["method"].text() == "initialize";
  const auto conversation = opens ? begin_conversation() : conversation_of(exchange);
  if (!conversation) {
    return;
  }
  const std::string& body = exchange.request().body;
  if (needs_no_answer(message)) {
    conversation->for_each_peer([&](rpc::Peer& peer) { peer.receive(body); });
    exchange.respond({.status = 202});
  } else if (const auto outbox = open_outbox(exchange)) {
    auto peer = conversation->add_peer(outbox->sender());
    server_.attach(peer, conversation->handshake);
    peer->receive(body);
    // Now the call alone holds the peer, so the response ends with it even if it is cancelled.
    const std::weak_ptr<rpc::Peer> weak = std::exchange(peer, nullptr);
    if (!outbox->deliver(exchange, {.headers = {{"Mcp-Session-Id", conversation->id}}}) &&
        (peer = weak.lock())) {
      // In this era a disconnect cancels nothing, but nobody is left to be asked anything.
      peer->close();
    }
  }
}

void Endpoint::stream_changes(http::Exchange& exchange, Conversation& conversation) {
  if (const auto outbox = open_outbox(exchange)) {
    const auto is_over = [&conversation, number = ++conversation.streams] {
      return conversation.ended || conversation.streams != number;
    };
    const auto peer = rpc::Peer::create(peer_setup(outbox->sender()));
    const auto watch = server_.catalog().watch([&] {
      if (!is_over()) {
        peer->notify(kToolsChanged, {});
      }
    });
    outbox->deliver(exchange, {.streams = true, .is_over = is_over});
  }
}

Value Endpoint::describe(std::string_view conversation) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(conversations_, conversation, &Conversation::id);
  if (found == conversations_.end() || (*found)->is_adopted) {
    return {};
  }
  const Handshake& handshake = *(*found)->handshake;
  return Value::Map{{"can_ask", handshake.can_ask.load()},
                    {"takes_links", handshake.takes_links.load()},
                    {"hides_content", handshake.hides_content.load()}};
}

bool Endpoint::knows(std::string_view conversation) {
  const std::lock_guard lock(mutex_);
  return std::ranges::count(conversations_, conversation, &Conversation::id) != 0;
}

void Endpoint::adopt(const std::string& conversation, const Value& description) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(conversations_, conversation, &Conversation::id) == 0) {
    Handshake& handshake = *add_conversation(conversation, true)->handshake;
    handshake.done = true;
    handshake.can_ask = description["can_ask"].flag();
    handshake.takes_links = description["takes_links"].flag();
    handshake.hides_content = description["hides_content"].flag();
  }
}

std::shared_ptr<Endpoint::Conversation> Endpoint::begin_conversation() {
  const std::lock_guard lock(mutex_);
  return add_conversation(random_hex(16), false);
}

std::shared_ptr<Endpoint::Conversation> Endpoint::add_conversation(std::string id,
                                                                   bool is_adopted) {
  if (conversations_.size() == kMostConversations) {
    conversations_.back()->end();
    conversations_.pop_back();
  }
  return conversations_.emplace_front(std::make_shared<Conversation>(std::move(id), is_adopted));
}

std::shared_ptr<Endpoint::Conversation> Endpoint::conversation_of(http::Exchange& exchange) {
  const std::string_view id = exchange.header("mcp-session-id");
  if (id.empty()) {
    refuse(exchange, 400,
           {rpc::kInvalidParams, cat("a request needs ", kVersionKey, " in its params._meta, or ",
                                     "the Mcp-Session-Id from `initialize`")});
    return nullptr;
  }
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = std::ranges::find(conversations_, id, &Conversation::id);
        found != conversations_.end()) {
      conversations_.splice(conversations_.begin(), conversations_, found);
      return conversations_.front();
    }
  }
  refuse(exchange, 404, {rpc::kInvalidRequest, "the session has ended; send `initialize` again"});
  return nullptr;
}

}  // namespace cloche::mcp
