// The methods by which a session outlasts its connection, and by which it ends.
#include "base/errors.h"
#include "doors/rpc/server.h"
#include "service/tenant.h"
#include "session/store/store.h"

namespace cloche::rpc {

using service::KeptSessions;

void Server::start_kept(const Request& request,
                        std::function<Expected<KeptSessions::Opened>()> find) {
  // Until it is found, a session with no id stands in for it.
  const auto [number, queue] = new_queue({}, {});
  queue->enqueue(request, [this, number, queue, find = std::move(find)] {
    Expected<KeptSessions::Opened> opened = find();
    if (!opened) {
      forget(*queue);
      return outcome_of(opened.error());
    }
    if (const std::lock_guard lock(mutex_); queues_.contains(number)) {
      borrowed_.insert(number);
    }
    queue->attach(opened->hosted, std::move(opened->use));
    return outcome_of(describe_opened(number, *opened->hosted, /*is_remote=*/true));
  });
}

Expected<void> Server::connect(Fields& params, const Request& request) {
  std::string id;
  Value json = Value::Map{};
  CLOCHE_TRY(params.required("id", id).optional("options", json).finish());
  if (client_.tenant == nullptr) {
    Opening opening{{.options = CLOCHE_TAKE(options_of(std::move(json), nullptr))}};
    opening.wish.options.name = id;
    opening.wish.make = [](const Options& options) -> Expected<Session> {
      CLOCHE_TRY(CLOCHE_TAKE(Store::of(options)).get(options.name));
      return Session::open(options);
    };
    start_session(request, std::move(opening));
    return {};
  }
  std::vector<Tool> tools;
  CLOCHE_TRY(in_context(Fields(std::move(json)).optional("tools", tools).finish(),
                        "options: a server's session keeps its own, and takes only tools: "));
  forward_tools(tools);
  start_kept(request, [this, id, tools = std::move(tools)] {
    return client_.tenant->kept().connect(id, tools);
  });
  return {};
}

Expected<void> Server::keep(bool detaches, Fields& params, const Request& request) {
  std::string name;
  const auto queue = CLOCHE_TAKE(queue_of(params.optional("name", name)));
  enqueue(queue, request, [this, queue, name, detaches](Session& session) -> Expected<Value> {
    const std::shared_ptr<service::ClientSession> hosted = client_session_of(*queue);
    const bool is_stored = !session.options().name.empty();
    if (!is_stored || !(name.empty() || name == session.options().name)) {
      CLOCHE_TRY(client_.tenant != nullptr ? client_.tenant->kept().keep(*hosted, name)
                                           : session.store_as(name.empty() ? hosted->id() : name));
    }
    Value answer =
        Value::Map{{"id", client_.tenant != nullptr ? hosted->id() : session.options().name}};
    if (detaches) {
      forget(*queue);
      queue->let_go();
      client_.tenant != nullptr ? hosted->let_go() : hosted->end();
    }
    return answer;
  });
  return {};
}

Expected<void> Server::outcome(Fields& params, const Request& request) {
  std::string token;
  const auto queue = CLOCHE_TAKE(queue_of(params.required("token", token)));
  // In the queue, so that to cancel it interrupts the cell that it waits for.
  enqueue(queue, request, [queue, token](Session& /*session*/) {
    return client_session_of(*queue)->outcome_of(token);
  });
  return {};
}

Expected<void> Server::close(Fields& params, const Request& request) {
  bool removes = false;
  const auto queue = CLOCHE_TAKE(queue_of(params.optional("remove", removes)));
  forget(*queue);
  // A call that waits for its client to take output heeds only its own request.
  queue->interrupt();
  const auto end = [this, queue, removes]() -> Expected<Value> {
    const std::shared_ptr<service::HostedSession> hosted = queue->hosted();
    const auto kept =
        client_.tenant != nullptr ? client_.tenant->kept().find(hosted->id()) : std::nullopt;
    if (kept && (removes || kept->name.empty())) {
      CLOCHE_TRY(client_.tenant->kept().remove(kept->id));
    } else if (kept) {
      // A named session stays stored, and stays open while another client has it.
      queue->let_go();
      hosted->end_if_idle_for({});
    } else {
      const std::shared_ptr<Session> session = hosted->session();
      const Options options = session && removes ? session->options() : Options();
      hosted->end();
      if (!options.name.empty()) {
        CLOCHE_TRY(CLOCHE_TAKE(Store::of(options)).remove_when_free(options.name));
      }
    }
    return Value();
  };
  // Not in the session's own queue, where it would wait for the call that it is to stop.
  std::make_shared<RequestQueue>(threads_)->enqueue(request, [end] { return outcome_of(end()); });
  return {};
}

}  // namespace cloche::rpc
