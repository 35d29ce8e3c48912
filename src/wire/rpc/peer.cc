#include "wire/rpc/peer.h"

#include <algorithm>
#include <cerrno>
#include <new>
#include <utility>

#include "base/json.h"
#include "base/text.h"

namespace cloche::rpc {
namespace {

/// What a request costs while it waits, beyond its own bytes.
constexpr std::uint64_t kRequestAllowance = 1024;

bool has(const Value& message, std::string_view key) {
  return std::ranges::any_of(message.entries(),
                             [&](const auto& entry) { return entry.first.text() == key; });
}

bool is_id(const Value& id) {
  return id.get<std::string>() != nullptr || id.get<std::int64_t>() != nullptr ||
         id.get<double>() != nullptr;
}

/// Empty if the message is a valid request or notification.
std::string_view flaw_of(const Value& message) {
  const Value& params = message["params"];
  if (message["jsonrpc"].text() != "2.0") {
    return R"(a message must be an object with "jsonrpc": "2.0")";
  }
  if (message["method"].get<std::string>() == nullptr) {
    return "the method must be a string";
  }
  if (has(message, "id") && !is_id(message["id"])) {
    return "the id must be a string or a number";
  }
  if (!params.is_null() && params.get<Value::Map>() == nullptr &&
      params.get<Value::List>() == nullptr) {
    return "the params must be an object or an array";
  }
  return {};
}

bool is_response(const Value& message) {
  return !has(message, "method") && (has(message, "result") || has(message, "error"));
}

Fault fault_of_parsing(const Error& error) {
  if (error.system_code == ENOMEM) {
    return fault_of(std::bad_alloc());
  }
  if (error.system_code == E2BIG) {
    return {kInvalidRequest, error.message, Value::Map{{"errno", "E2BIG"}}};
  }
  return {kParseError, error.message};
}

Outcome outcome_in(Value response) {
  Value error = response.take("error");
  if (error.is_null()) {
    return response.take("result");
  }
  return Fault{error["code"].integer(kServerError), std::string(error["message"].text()),
               error.take("data")};
}

Fault closed_fault() { return {kClosed, "the other side has closed the connection"}; }

}  // namespace

/// An initializer list would copy the content, which may be large.
Value envelope(Value::Map head, std::string_view key, Value content) {
  head.insert(head.begin(), {"jsonrpc", "2.0"});
  if (!content.is_null() || key == "result") {
    head.emplace_back(key, std::move(content));
  }
  return head;
}

Value response(const Value& id, Outcome outcome) {
  if (auto* result = std::get_if<Value>(&outcome)) {
    return envelope({{"id", id}}, "result", std::move(*result));
  }
  auto& fault = std::get<Fault>(outcome);
  Value::Map error{{"code", fault.code}, {"message", fault.message}};
  if (!fault.data.is_null()) {
    error.emplace_back("data", std::move(fault.data));
  }
  return envelope({{"id", id}}, "error", std::move(error));
}

Fault fault_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {kInternalError, "there is no memory for this request", Value::Map{{"errno", "ENOMEM"}}};
  }
  return {kInternalError, error.what()};
}

struct Request::State {
  Value id;
  /// Holds the charge for the request's message.
  std::function<void(Value)> source;
  std::mutex mutex;
  /// Empty once the request has been answered.
  std::function<void(Outcome, bool cancelled)> finish;
  std::function<void()> on_cancel;
  bool cancelled = false;
  std::atomic<bool> outlasts_peer = false;
};

const Value& Request::id() const { return state_->id; }

void Request::answer(Outcome outcome) const {
  std::unique_lock lock(state_->mutex);
  const auto finish = std::exchange(state_->finish, nullptr);
  // The callback may hold a copy of this request.
  const auto unused = std::exchange(state_->on_cancel, nullptr);
  const bool was_cancelled = state_->cancelled;
  lock.unlock();
  if (finish) {
    finish(std::move(outcome), was_cancelled);
  }
}

bool Request::cancelled() const {
  const std::lock_guard lock(state_->mutex);
  return state_->cancelled;
}

void Request::on_cancel(std::function<void()> callback) const {
  std::unique_lock lock(state_->mutex);
  if (state_->finish && state_->cancelled) {
    lock.unlock();
    callback();
  } else if (state_->finish) {
    std::swap(state_->on_cancel, callback);
  }
}

void Request::cancel() const {
  std::unique_lock lock(state_->mutex);
  state_->cancelled = true;
  const auto callback = std::exchange(state_->on_cancel, nullptr);
  lock.unlock();
  if (callback) {
    callback();
  }
}

void Request::outlast_peer() const { state_->outlasts_peer = true; }

std::shared_ptr<Peer> Peer::create(Setup setup) {
  return std::shared_ptr<Peer>(new Peer(std::move(setup)));
}

void Peer::handle(std::string method, Handler handler) {
  handlers_.insert_or_assign(std::move(method), std::move(handler));
}

std::shared_ptr<Peer> Peer::charge(std::uint64_t bytes) {
  backlog_ += bytes;
  return {this, [self = shared_from_this(), bytes](Peer*) { self->backlog_ -= bytes; }};
}

void Peer::receive(std::string_view message) {
  auto parsed = parse_json_within(message, setup_.max_decoded);
  if (!parsed && parsed.error().system_code == 0 && setup_.on_unreadable) {
    setup_.on_unreadable(message, parsed.error().message);
  } else if (!parsed) {
    // The protocol gives text that is not JSON no id.
    const bool may_be_json = parsed.error().system_code != 0;
    refuse(may_be_json ? message : "", fault_of_parsing(parsed.error()));
  } else if (parsed->items().size() > setup_.max_batch) {
    refuse(cat("a batch may hold at most ", setup_.max_batch, " messages"));
  } else if (!parsed->items().empty()) {
    receive_batch(std::move(*parsed->get<Value::List>()), decoded_json_size(message));
  } else {
    const auto self = charge(decoded_json_size(message) + kRequestAllowance);
    receive_one(*std::move(parsed), [self](Value reply) {
      if (!reply.is_null()) {
        self->send_response(std::move(reply));
      }
    });
  }
}

void Peer::refuse(std::string_view reason) const {
  send_response(response({}, Fault{kInvalidRequest, std::string(reason)}));
}

void Peer::refuse_long(std::string_view start, std::string_view reason) const {
  if (setup_.on_unreadable) {
    setup_.on_unreadable(start, reason);
  } else {
    refuse(reason);
  }
}

void Peer::refuse(std::string_view start, const Fault& fault) {
  const Value outline = outline_json(start);
  const Value& id = outline["id"];
  if (!is_response(outline)) {
    send_response(response(is_id(id) ? id : Value(), fault));
  } else if (const auto done = take_outgoing(id.integer())) {
    done(fault);
  }
}

void Peer::send_response(Value reply) const {
  try {
    setup_.send(write_(reply));
  } catch (const std::bad_alloc& error) {
    const auto fail = [&](Value& each) { each = response(each["id"], fault_of(error)); };
    if (auto* batch = reply.get<Value::List>()) {
      std::ranges::for_each(*batch, fail);
    } else {
      fail(reply);
    }
    setup_.send(write_(reply));
  }
}

void Peer::receive_batch(Value::List messages, std::size_t size) {
  struct Batch {
    std::mutex mutex;
    std::size_t unfinished = 0;
    Value::List replies;
  };
  const auto batch = std::make_shared<Batch>();
  batch->unfinished = messages.size();
  const auto self = charge(size + (messages.size() * kRequestAllowance));
  const Respond collect = [self, batch](Value reply) {
    const std::lock_guard lock(batch->mutex);
    if (!reply.is_null()) {
      batch->replies.push_back(std::move(reply));
    }
    if (--batch->unfinished == 0 && !batch->replies.empty()) {
      self->send_response(std::move(batch->replies));
    }
  };
  for (Value& message : messages) {
    receive_one(std::move(message), collect);
  }
}

void Peer::receive_one(Value message, const Respond& respond) {
  // A response is never answered, or two peers could trade errors for ever.
  if (is_response(message)) {
    if (const auto done = take_outgoing(message["id"].integer())) {
      done(outcome_in(std::move(message)));
    }
    respond({});
  } else if (const std::string_view flaw = flaw_of(message); !flaw.empty()) {
    const Value id = is_id(message["id"]) ? message["id"] : Value();
    respond(response(id, Fault{kInvalidRequest, std::string(flaw)}));
  } else {
    const std::string method(message["method"].text());
    const Value id = message.take("id");
    dispatch(method, id, message.take("params"), respond);
  }
}

void Peer::dispatch(const std::string& method, const Value& id, Value params,
                    const Respond& respond) {
  const Request request(std::make_shared<Request::State>());
  request.state_->source = respond;
  if (id.is_null()) {
    respond({});
  } else {
    const std::string key = write_json(id);
    request.state_->id = id;
    request.state_->finish = [self = shared_from_this(), id, key, respond](Outcome outcome,
                                                                           bool cancelled) {
      std::unique_lock lock(self->mutex_);
      self->incoming_.erase(key);
      lock.unlock();
      const bool silent = cancelled && !self->setup_.answers_cancelled;
      respond(silent ? Value() : response(id, std::move(outcome)));
    };
    if (std::unique_lock lock(mutex_); !incoming_.emplace(key, request).second) {
      lock.unlock();
      respond(response(id, Fault{kInvalidRequest, "a request with this id is in progress"}));
      return;
    }
  }

  if (method == setup_.cancel_method) {
    cancel_incoming(params[setup_.cancel_key]);
    request.answer(Value());
  } else if (const auto found = handlers_.find(method); found != handlers_.end()) {
    try {
      found->second(std::move(params), request);
    } catch (const std::exception& error) {
      request.answer(fault_of(error));
    }
  } else {
    request.answer(Fault{kMethodNotFound, cat("there is no method ", quote(method))});
  }
}

void Peer::cancel_incoming(const Value& id) {
  std::unique_lock lock(mutex_);
  if (const auto found = incoming_.find(write_json(id)); found != incoming_.end()) {
    const Request request = found->second;
    lock.unlock();
    request.cancel();
  }
}

void Peer::cancel_incoming() {
  std::unique_lock lock(mutex_);
  const auto open = incoming_;
  lock.unlock();
  for (const auto& [key, request] : open) {
    if (!request.state_->outlasts_peer) {
      request.cancel();
    }
  }
}

void Peer::notify(std::string_view method, Value params) const {
  setup_.send(write_(envelope({{"method", method}}, "params", std::move(params))));
}

std::int64_t Peer::request(std::string_view method, Value params,
                           std::function<void(Outcome)> done) {
  std::unique_lock lock(mutex_);
  const std::int64_t id = ++last_id_;
  if (closed_) {
    lock.unlock();
    done(closed_fault());
    return id;
  }
  outgoing_.emplace(id, std::move(done));
  lock.unlock();
  try {
    setup_.send(write_(envelope({{"id", id}, {"method", method}}, "params", std::move(params))));
  } catch (const std::bad_alloc& error) {
    if (const auto unsent = take_outgoing(id)) {
      unsent(fault_of(error));
    }
  }
  return id;
}

std::function<void(Outcome)> Peer::take_outgoing(std::int64_t id) {
  const std::lock_guard lock(mutex_);
  auto entry = outgoing_.extract(id);
  return entry ? std::move(entry.mapped()) : nullptr;
}

void Peer::cancel(std::int64_t id) {
  if (const auto done = take_outgoing(id)) {
    notify(setup_.cancel_method, Value::Map{{setup_.cancel_key, id}});
    done(Fault{kCancelled, "the request was cancelled"});
  }
}

void Peer::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto open = std::exchange(outgoing_, {});
  lock.unlock();
  for (const auto& [id, done] : open) {
    done(closed_fault());
  }
}

}  // namespace cloche::rpc
