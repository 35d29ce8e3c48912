#include "doors/rpc/server.h"

#include <cstring>

#include "doors/rpc/exact_json.h"
#include "doors/rpc/session_methods.h"

namespace cloche::rpc {
namespace {

constexpr int kProtocolVersion = 1;

Outcome outcome_of(Expected<Value> result) {
  if (result) {
    return to_exact_json(*std::move(result));
  }
  const Error& error = result.error();
  const char* name = error.system_code == 0 ? nullptr : ::strerrorname_np(error.system_code);
  return Fault{kServerError, error.message,
               name == nullptr ? Value() : Value(Value::Map{{"errno", name}})};
}

Error closed_session() { return fail("the session is closed"); }

void enqueue(const std::shared_ptr<Slot>& slot, const Request& request, Work work) {
  slot->enqueue(request, [slot, work = std::move(work)] {
    const auto session = slot->session();
    return outcome_of(session ? work(*session) : closed_session());
  });
}

Options options_in(Fields& params) {
  Options options;
  params.optional("options", options);
  forward_tools(options.tools);
  return options;
}

std::string code_in(Fields& params) {
  Value::Bytes code;
  params.required("code", code);
  return std::move(code.data);
}

}  // namespace

Server::Server(Client client) : client_(std::move(client)) {
  add("open", std::bind_front(&Server::open, this));
  add("restore", std::bind_front(&Server::restore, this));
  add("fork", std::bind_front(&Server::fork, this));
  add("run", std::bind_front(&Server::run, this));
  add("run_once", std::bind_front(&Server::run_once, this));
  add("resume", std::bind_front(&Server::resume, this));
  add("interrupt", std::bind_front(&Server::interrupt, this));
  add("close", std::bind_front(&Server::close, this));
  add("version", [](Fields& params, const Request& request) -> Expected<void> {
    CLOCHE_TRY(params.finish());
    request.answer(Value::Map{{"version", version()}, {"protocol", kProtocolVersion}});
    return {};
  });
  for (const SessionMethod& method : session_methods()) {
    add(std::string(method.name),
        [this, method](Fields& params, const Request& request) -> Expected<void> {
          Work work = method.prepare(params);
          enqueue(CLOCHE_TAKE(slot_of(params)), request, std::move(work));
          return {};
        });
  }
}

Server::~Server() {
  client_.peer->cancel_incoming();
  std::unique_lock lock(mutex_);
  const auto slots = std::exchange(slots_, {});
  lock.unlock();
  for (const auto& [id, slot] : slots) {
    slot->close();
  }
}

void Server::drain(std::chrono::milliseconds patience) { threads_.wait(patience); }

void Server::add(std::string name, std::function<Expected<void>(Fields&, const Request&)> start) {
  const auto decode_and_start = [start = std::move(start)](
                                    Value params, const Request& request) -> Expected<void> {
    Fields fields(CLOCHE_TAKE(from_exact_json(std::move(params))));
    return start(fields, request);
  };
  client_.peer->handle(std::move(name), [decode_and_start](Value params, const Request& request) {
    if (const auto started = decode_and_start(std::move(params), request); !started) {
      request.answer(Fault{kInvalidParams, started.error().message});
    }
  });
}

Expected<std::shared_ptr<Slot>> Server::slot_of(Fields& params) {
  std::uint64_t id = 0;
  CLOCHE_TRY(params.required("session", id).finish());
  const std::lock_guard lock(mutex_);
  if (const auto found = slots_.find(id); found != slots_.end()) {
    return found->second;
  }
  return id != 0 && id <= last_id_ ? closed_session() : fail("there is no session ", id);
}

// A session gets its number when its request is read, so a client may use it without waiting.
std::pair<std::uint64_t, std::shared_ptr<Slot>> Server::new_slot() {
  const std::lock_guard lock(mutex_);
  return *slots_.emplace(++last_id_, std::make_shared<Slot>(threads_)).first;
}

Expected<Value> Server::adopt(std::uint64_t id, Slot& slot, Expected<Session> session) {
  if (!session) {
    const std::lock_guard lock(mutex_);
    slots_.erase(id);
    return session.error();
  }
  const Options& options = session->options();
  Value answer = Value::Map{
      {"session", id}, {"language", name_of(options.language)}, {"tier", name_of(options.tier)}};
  slot.fill(*std::move(session));
  return answer;
}

Expected<void> Server::open(Fields& params, const Request& request) {
  const Options options = options_in(params);
  CLOCHE_TRY(params.finish());
  const auto made = new_slot();
  made.second->enqueue(request, [this, made, options] {
    return outcome_of(adopt(made.first, *made.second, Session::open(options)));
  });
  return {};
}

Expected<void> Server::restore(Fields& params, const Request& request) {
  const Options options = options_in(params);
  Value::Bytes snapshot;
  CLOCHE_TRY(params.required("snapshot", snapshot).finish());
  const auto made = new_slot();
  made.second->enqueue(request, [this, made, options, data = std::move(snapshot.data)] {
    return outcome_of(adopt(made.first, *made.second, Session::restore(data, options)));
  });
  return {};
}

Expected<void> Server::fork(Fields& params, const Request& request) {
  enqueue(CLOCHE_TAKE(slot_of(params)), request, [this](Session& parent) {
    Expected<Session> twin = parent.fork();
    const auto [id, slot] = new_slot();
    return adopt(id, *slot, std::move(twin));
  });
  return {};
}

Expected<void> Server::run(Fields& params, const Request& request) {
  Work work = [this, request, code = code_in(params), call = Call(params)](Session& session) {
    return call.perform(client_, request,
                        [&](const RunOptions& options) { return session.run(code, options); });
  };
  enqueue(CLOCHE_TAKE(slot_of(params)), request, std::move(work));
  return {};
}

Expected<void> Server::run_once(Fields& params, const Request& request) {
  Slot::Job job = [this, request, code = code_in(params), sandbox = options_in(params),
                   call = Call(params)] {
    return outcome_of(call.perform(client_, request, [&](const RunOptions& options) {
      return cloche::run(code, sandbox, options);
    }));
  };
  CLOCHE_TRY(params.finish());
  std::make_shared<Slot>(threads_)->enqueue(request, std::move(job));
  return {};
}

Expected<void> Server::resume(Fields& params, const Request& request) {
  std::optional<bool> approve;
  params.optional("approve", approve);
  Work work = [this, request, approve, call = Call(params)](Session& session) {
    return call.perform(client_, request, [&](const RunOptions& options) {
      return session.resume(approve, options);
    });
  };
  enqueue(CLOCHE_TAKE(slot_of(params)), request, std::move(work));
  return {};
}

Expected<void> Server::interrupt(Fields& params, const Request& request) {
  CLOCHE_TAKE(slot_of(params))->interrupt();
  request.answer(Value());
  return {};
}

Expected<void> Server::close(Fields& params, const Request& request) {
  const std::shared_ptr<Slot> slot = CLOCHE_TAKE(slot_of(params));
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(slots_, [&](const auto& entry) { return entry.second == slot; });
  }
  // Not in the session's own queue, where it would wait for the call that it is to stop.
  std::make_shared<Slot>(threads_)->enqueue(request, [slot] {
    slot->close();
    return Value();
  });
  return {};
}

}  // namespace cloche::rpc
