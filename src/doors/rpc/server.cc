#include "doors/rpc/server.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "base/errors.h"
#include "doors/rpc/remote.h"
#include "policy/session_id.h"
#include "policy/traits.h"
#include "service/admission.h"
#include "service/tenant.h"
#include "wire/rpc/exact_json.h"

namespace cloche::rpc {
namespace {

constexpr int kProtocolVersion = 1;

Error closed_session() { return fail("the session is closed"); }

/// Whether its files can be used beside its cells.
bool is_native(const service::RequestQueue& queue) {
  const auto session = queue.hosted()->session();
  return session && traits_of(session->options().tier).is_native;
}

std::string code_in(Fields& params) {
  Value::Bytes code;
  params.required("code", code);
  return std::move(code.data);
}

}  // namespace

Outcome outcome_of(Expected<Value> result) {
  if (result) {
    return *std::move(result);
  }
  const Error& error = result.error();
  const char* name = error.system_code == 0 ? nullptr : ::strerrorname_np(error.system_code);
  return Fault{kServerError, error.message,
               name == nullptr ? Value() : Value(Value::Map{{"errno", name}})};
}

std::shared_ptr<service::ClientSession> client_session_of(const service::RequestQueue& queue) {
  return std::static_pointer_cast<service::ClientSession>(queue.hosted());
}

Expected<Value> describe_opened(std::uint64_t number, const service::ClientSession& hosted,
                                bool is_remote) {
  const std::shared_ptr<Session> session = hosted.session();
  if (!session) {
    return closed_session();
  }
  const Options& options = session->options();
  // Without a server, a stored session has no other id than its name.
  Value::Map answer{{"session", number},
                    {"language", name_of(options.language)},
                    {"tier", name_of(options.tier)},
                    {"id", is_remote || options.name.empty() ? hosted.id() : options.name}};
  if (traits_of(options.tier).is_native) {
    answer.emplace_back("side_by_side", true);
  }
  if (!options.name.empty()) {
    answer.emplace_back("kept", true);
  }
  return answer;
}

Server::Server(Client client, service::Registry& registry)
    : client_(std::move(client)), registry_(registry) {
  client_.peer->write_with(write_exact_message);
  add("open", std::bind_front(&Server::open, this));
  add("restore", std::bind_front(&Server::restore, this));
  add("fork", std::bind_front(&Server::fork, this));
  add("run", std::bind_front(&Server::run, this));
  add("run_once", std::bind_front(&Server::run_once, this));
  add("resume", std::bind_front(&Server::resume, this));
  add("exec", std::bind_front(&Server::exec, this));
  add("describe", std::bind_front(&Server::describe, this));
  add("install", std::bind_front(&Server::install, this));
  add("pending", std::bind_front(&Server::pending, this));
  add("set_tools", std::bind_front(&Server::set_tools, this));
  add("accept", std::bind_front(&Server::accept, this));
  add("interrupt", std::bind_front(&Server::interrupt, this));
  add("connect", std::bind_front(&Server::connect, this));
  add("keep", std::bind_front(&Server::keep, this, /*detaches=*/false));
  add("detach", std::bind_front(&Server::keep, this, /*detaches=*/true));
  add("outcome", std::bind_front(&Server::outcome, this));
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
          bool at_once = false;
          if (method.name.starts_with("files.")) {
            params.optional("at_once", at_once);
          }
          const std::shared_ptr<RequestQueue> queue = CLOCHE_TAKE(queue_of(params));
          CLOCHE_TRY(method.name == "files.write" ? check_room(*queue) : Expected<void>());
          if (at_once && is_native(*queue)) {
            start_beside(queue, request, std::move(work),
                         is_among(method.name, {"files.write", "files.remove"}));
          } else {
            enqueue(queue, request, std::move(work));
          }
          return {};
        });
  }
  for (const ComputerRequests::Method& method : ComputerRequests::methods()) {
    add(std::string(method.name), std::bind_front(&Server::use_computer, this, method));
  }
}

Server::~Server() {
  client_.peer->cancel_incoming();
  std::unique_lock lock(mutex_);
  const auto queues = std::exchange(queues_, {});
  lock.unlock();
  for (const auto& [id, queue] : queues) {
    const auto hosted = client_session_of(*queue);
    if (client_.tenant == nullptr || !(hosted->is_kept() || borrowed_.contains(id))) {
      hosted->end();
    }
  }
}

void Server::drain(std::chrono::milliseconds patience) {
  const auto deadline = Clock::now() + patience;
  threads_.wait(patience);
  threads_beside_.wait(std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()));
}

void Server::add(std::string name, std::function<Expected<void>(Fields&, const Request&)> start) {
  // Reading cannot pause for the backlog, since the answer of a tool may be what it waits for.
  const bool is_bounded = client_.offer != nullptr && name != "interrupt" && name != "close";
  const auto decode_and_start = [this, is_bounded, start = std::move(start)](
                                    Value params, const Request& request) -> Expected<void> {
    if (is_bounded && client_.peer->backlog() > kMostBacklog + max_request_of(registry_.caps())) {
      return Error{"too many requests are in progress; wait for their answers", EAGAIN};
    }
    CLOCHE_TRY(is_bounded ? client_.tenant->gate().pace() : Expected<void>());
    Fields fields(CLOCHE_TAKE(from_exact_json(std::move(params))));
    return start(fields, request);
  };
  client_.peer->handle(std::move(name), [decode_and_start](Value params, const Request& request) {
    if (const auto started = decode_and_start(std::move(params), request); !started) {
      const Error& error = started.error();
      request.answer(error.system_code == 0 ? Fault{kInvalidParams, error.message}
                                            : outcome_of(error));
    }
  });
}

Expected<Options> Server::options_of(Value json, const Admit& admit) const {
  auto request = CLOCHE_TAKE(in_context(OptionRequest::read(std::move(json)), "options: "));
  Options options = client_.offer != nullptr
                        ? CLOCHE_TAKE(admit(*client_.offer, std::move(request)))
                        : std::move(request.values);
  forward_tools(options.tools);
  return options;
}

Expected<Server::Opening> Server::opening_in(Fields& params, const Admit& admit) const {
  Opening opening;
  Value json = Value::Map{};
  params.optional("options", json).optional("keep", opening.keeps);
  if (client_.tenant != nullptr && json.get<Value::Map>() != nullptr) {
    CLOCHE_TRY(in_context(read_field(json, "name", opening.wish.name), "options: "));
    opening.keeps = opening.keeps || !opening.wish.name.empty();
    Value::Map& fields = *json.get<Value::Map>();
    std::erase_if(fields, [](const auto& field) { return field.first.text() == "name"; });
    // Tools may be large, and each client brings its own.
    Value::Map asked;
    std::ranges::copy_if(fields, std::back_inserter(asked),
                         [](const auto& field) { return field.first.text() != "tools"; });
    opening.wish.asked = std::move(asked);
  }
  opening.wish.options = CLOCHE_TAKE(options_of(std::move(json), admit));
  return opening;
}

Expected<Call> Server::call_in(Fields& params) const {
  Call call(params);
  if (client_.offer != nullptr) {
    CLOCHE_TRY(client_.offer->check_call(call.options()));
  }
  return call;
}

Expected<std::shared_ptr<service::RequestQueue>> Server::queue_of(Fields& params) {
  std::uint64_t id = 0;
  CLOCHE_TRY(params.required("session", id).finish());
  return find_queue(id);
}

Expected<std::shared_ptr<service::RequestQueue>> Server::find_queue(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = queues_.find(id); found != queues_.end()) {
    return found->second;
  }
  return id != 0 && id <= last_id_ ? closed_session() : fail("there is no session ", id);
}

// A session gets its number when its request is read, so a client may use it without waiting.
std::pair<std::uint64_t, std::shared_ptr<service::RequestQueue>> Server::new_queue(std::string id,
                                                                                   Value asked) {
  auto queue = std::make_shared<RequestQueue>(
      threads_,
      std::make_shared<service::ClientSession>(registry_, std::move(id), std::move(asked)));
  const std::lock_guard lock(mutex_);
  return *queues_.emplace(++last_id_, std::move(queue)).first;
}

void Server::forget(const RequestQueue& queue) {
  const std::lock_guard lock(mutex_);
  std::erase_if(queues_, [&](const auto& entry) {
    const bool is_it = entry.second.get() == &queue;
    if (is_it) {
      borrowed_.erase(entry.first);
    }
    return is_it;
  });
}

Expected<Server::Reservation> Server::reserve(const Options& options) const {
  return client_.tenant != nullptr ? client_.tenant->kept().reserve(options)
                                   : registry_.capacity().reserve(options);
}

Expected<void> Server::check_room(const RequestQueue& queue) const {
  return client_.tenant != nullptr && client_session_of(queue)->is_kept()
             ? client_.tenant->kept().check_room()
             : Expected<void>();
}

void Server::enqueue(const std::shared_ptr<RequestQueue>& queue, const Request& request,
                     Work work) const {
  queue->enqueue(request, job_for(queue, request, std::move(work)));
}

void Server::start_beside(const std::shared_ptr<RequestQueue>& queue, const Request& request,
                          Work work, bool is_followed) {
  if (!queue->hosted()->session()) {
    enqueue(queue, request, std::move(work));
    return;
  }
  // It is ready once the job is gone, whether or not that has run.
  const auto done = std::make_shared<std::promise<void>>();
  if (is_followed) {
    queue->follow(done->get_future());
  }
  auto job = [done, job = job_for(queue, request, std::move(work))] {
    Outcome outcome = job();
    done->set_value();
    return outcome;
  };
  std::make_shared<RequestQueue>(threads_beside_)->enqueue(request, std::move(job));
}

service::RequestQueue::Job Server::job_for(const std::shared_ptr<RequestQueue>& queue,
                                           const Request& request, Work work) const {
  return [this, queue, request, work = std::move(work)] {
    // Answers may be large, and must not pile up for a remote client that does not read them.
    while (client_.offer != nullptr && !client_.has_room()) {
      if (request.cancelled()) {
        return Outcome(Fault{kCancelled, "the request was cancelled before it started"});
      }
    }
    const auto session = queue->hosted()->session();
    return outcome_of(session ? work(*session) : closed_session());
  };
}

void Server::start_session(const Request& request, Opening opening) {
  service::KeptSessions::Wish& wish = opening.wish;
  if (opening.keeps && client_.tenant != nullptr) {
    start_kept(request, [this, wish = std::move(wish)]() mutable {
      return client_.tenant->kept().open(std::move(wish));
    });
    return;
  }
  const std::string id = new_session_id();
  if (client_.tenant != nullptr) {
    wish.options.id = id;
  } else if (opening.keeps && wish.options.name.empty()) {
    wish.options.name = id;
  }
  const auto made = new_queue(id, std::move(wish.asked));
  // Before the session gets a thread, so that the caps bound those too.
  Expected<Reservation> reservation = reserve(wish.options);
  if (!reservation) {
    request.answer(outcome_of(adopt(made.first, *made.second, reservation.error(), nullptr)));
    return;
  }
  made.second->enqueue(
      request, [this, made, wish = std::move(wish), held = *std::move(reservation)]() mutable {
        Expected<Session> session =
            wish.make ? wish.make(std::move(wish.options)) : Session::open(std::move(wish.options));
        return outcome_of(adopt(made.first, *made.second, std::move(session), std::move(held)));
      });
}

Expected<Value> Server::adopt(std::uint64_t id, RequestQueue& queue, Expected<Session> session,
                              Reservation reservation) {
  const std::shared_ptr<service::ClientSession> hosted = client_session_of(queue);
  if (const Expected<void> listed = session ? registry_.add(hosted) : session.error(); !listed) {
    forget(queue);
    return listed.error();
  }
  hosted->fill(*std::move(session), std::move(reservation));
  return describe_opened(id, *hosted, client_.tenant != nullptr);
}

Expected<void> Server::open(Fields& params, const Request& request) {
  Opening opening = CLOCHE_TAKE(opening_in(params));
  CLOCHE_TRY(params.finish());
  start_session(request, std::move(opening));
  return {};
}

Expected<void> Server::restore(Fields& params, const Request& request) {
  Value::Bytes snapshot;
  params.required("snapshot", snapshot);
  const Offer* offer = client_.offer;
  const auto outline = offer != nullptr ? outline_snapshot(snapshot.data) : SnapshotOutline();
  Opening opening = CLOCHE_TAKE(opening_in(params, [&](const Offer& own, OptionRequest asked) {
    return outline ? service::admit_restore(own, std::move(asked), *outline)
                   : own.narrow(std::move(asked));
  }));
  CLOCHE_TRY(params.finish());
  opening.wish.make = [offer, outline, data = std::move(snapshot.data)](
                          const Options& options) -> Expected<Session> {
    CLOCHE_TRY(outline);
    return Session::restore(
        data, offer != nullptr ? CLOCHE_TAKE(service::admit_snapshot(*offer, *outline, options))
                               : options);
  };
  start_session(request, std::move(opening));
  return {};
}

Expected<void> Server::fork(Fields& params, const Request& request) {
  const std::shared_ptr<RequestQueue> origin = CLOCHE_TAKE(queue_of(params));
  enqueue(origin, request, [this, origin](Session& parent) -> Expected<Value> {
    Reservation reservation = CLOCHE_TAKE(reserve(parent.options()));
    Expected<Session> twin = parent.fork();
    const bool has_id = twin && !twin->options().id.empty();
    const auto [id, queue] = new_queue(has_id ? twin->options().id : new_session_id(),
                                       client_session_of(*origin)->asked());
    return adopt(id, *queue, std::move(twin), std::move(reservation));
  });
  return {};
}

Expected<void> Server::enqueue_cell(
    Fields& params, const Request& request,
    std::function<Expected<Value>(service::ClientSession&, Session&)> cell) {
  constexpr std::size_t kLongestToken = 64;
  std::string token;
  const auto queue = CLOCHE_TAKE(queue_of(params.optional("token", token)));
  if (token.size() > kLongestToken) {
    return fail("token: it is longer than ", kLongestToken, " bytes");
  }
  enqueue(queue, request, [queue, request, token, cell = std::move(cell)](Session& session) {
    const std::shared_ptr<service::ClientSession> hosted = client_session_of(*queue);
    if (token.empty() || !hosted->is_kept()) {
      return cell(*hosted, session);
    }
    request.outlast_peer();
    return hosted->run_known_as(token, [&] { return cell(*hosted, session); });
  });
  return {};
}

Expected<void> Server::run(Fields& params, const Request& request) {
  std::string code = code_in(params);
  Call call = CLOCHE_TAKE(call_in(params));
  return enqueue_cell(
      params, request,
      [this, request, code = std::move(code), call = std::move(call)](
          service::ClientSession& hosted, Session& session) mutable -> Expected<Value> {
        CLOCHE_TRY(hosted.is_kept() ? client_.tenant->kept().check_room() : Expected<void>());
        return call.perform(client_, request,
                            [&](const RunOptions& options) { return session.run(code, options); });
      });
}

Expected<void> Server::run_once(Fields& params, const Request& request) {
  std::string code = code_in(params);
  Value json = Value::Map{};
  params.optional("options", json);
  Options sandbox =
      CLOCHE_TAKE(options_of(std::move(json), [&](const Offer& offer, OptionRequest asked) {
        return service::admit_run(offer, std::move(asked), code);
      }));
  Call call = CLOCHE_TAKE(call_in(params));
  CLOCHE_TRY(params.finish());
  Reservation reservation = CLOCHE_TAKE(reserve(sandbox));
  RequestQueue::Job job = [this, request, code = std::move(code), sandbox = std::move(sandbox),
                           call = std::move(call), reservation = std::move(reservation)]() mutable {
    // Given back before the answer goes out, so that the client's next run finds room.
    const Reservation held = std::move(reservation);
    return outcome_of(call.perform(client_, request, [&](const RunOptions& options) {
      return cloche::run(code, sandbox, options);
    }));
  };
  std::make_shared<RequestQueue>(threads_)->enqueue(request, std::move(job));
  return {};
}

Expected<void> Server::resume(Fields& params, const Request& request) {
  std::optional<bool> approve;
  params.optional("approve", approve);
  Call call = CLOCHE_TAKE(call_in(params));
  call.read_answer(params);
  return enqueue_cell(params, request,
                      [this, request, approve, call = std::move(call)](
                          service::ClientSession& hosted, Session& session) mutable {
                        return call.perform(client_, request, [&](const RunOptions& options) {
                          return hosted.resume(session, approve, options);
                        });
                      });
}

Expected<void> Server::exec(Fields& params, const Request& request) {
  CommandSpec command = command_in(params);
  Value::Bytes input;
  params.optional("stdin", input);
  Call call = CLOCHE_TAKE(call_in(params));
  Work work = [this, request, command = std::move(command), input = std::move(input.data),
               call = std::move(call)](Session& session) mutable {
    return call.perform(client_, request, [&](const RunOptions& options) {
      return session.exec(command, input, options);
    });
  };
  const std::shared_ptr<RequestQueue> queue = CLOCHE_TAKE(queue_of(params));
  CLOCHE_TRY(check_room(*queue));
  start_beside(queue, request, std::move(work));
  return {};
}

Expected<void> Server::use_computer(const ComputerRequests::Method& method, Fields& params,
                                    const Request& request) {
  if (method.uses_host && client_.offer != nullptr) {
    return fail(method.name,
                " uses the server's own files or ports, and is not for a remote client");
  }
  std::uint64_t id = 0;
  params.required("session", id);
  const std::shared_ptr<RequestQueue> queue = CLOCHE_TAKE(find_queue(id));
  const std::shared_ptr<service::HostedSession> hosted = queue->hosted();
  // What this prepares would belong to a stand-in, which `start_kept` is about to replace.
  if (hosted->id().empty()) {
    return fail(method.name, " must wait for the answer that opens a kept session");
  }
  CLOCHE_TRY(method.changes_files ? check_room(*queue) : Expected<void>());
  Work work = (hosted->computer().*method.prepare)(params);
  CLOCHE_TRY(params.finish());
  if (method.name.starts_with("files.") && !is_native(*queue)) {
    enqueue(queue, request, std::move(work));
  } else {
    start_beside(queue, request, std::move(work), method.changes_files);
  }
  return {};
}

Expected<void> Server::describe(Fields& params, const Request& request) {
  bool at_once = false;
  const std::shared_ptr<RequestQueue> queue =
      CLOCHE_TAKE(queue_of(params.optional("at_once", at_once)));
  if (const auto session = queue->hosted()->session(); session && at_once) {
    request.answer(outcome_of(session->describe()));
  } else {
    enqueue(queue, request, [](Session& ready) -> Expected<Value> { return ready.describe(); });
  }
  return {};
}

Expected<void> Server::install(Fields& params, const Request& request) {
  std::vector<std::string> packages;
  const std::shared_ptr<RequestQueue> queue =
      CLOCHE_TAKE(queue_of(params.required("packages", packages)));
  enqueue(queue, request, [this, queue, packages](Session& session) -> Expected<Value> {
    if (client_.offer != nullptr) {
      CLOCHE_TRY(client_.offer->check_packages(session.options().language, packages));
    }
    CLOCHE_TRY(session.install(packages));
    if (const auto hosted = client_session_of(*queue); hosted->is_kept()) {
      CLOCHE_TRY(client_.tenant->kept().keep(*hosted));
    }
    return Value();
  });
  return {};
}

Expected<void> Server::interrupt(Fields& params, const Request& request) {
  const std::shared_ptr<RequestQueue> queue = CLOCHE_TAKE(queue_of(params));
  if (const auto session = queue->hosted()->session(); !queue->interrupt() && session) {
    session->interrupt_commands();
  }
  request.answer(Value());
  return {};
}

}  // namespace cloche::rpc
