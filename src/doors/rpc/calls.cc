#include "doors/rpc/calls.h"

#include <algorithm>

#include "base/fd.h"
#include "base/tables.h"
#include "doors/rpc/output_feed.h"
#include "session/call/time_limits.h"
#include "wire/rpc/exact_json.h"

namespace cloche::rpc {
namespace {

/// Whose code this thread is running. A fork shares its tools' handlers, so they cannot hold this;
/// they are not blocking, and so run on the thread that called `run`.
class Caller {
 public:
  Caller(const Client& to, const Request& of) : client(to), request(of) { current = this; }
  Caller(const Caller&) = delete;
  ~Caller() { current = nullptr; }

  static inline thread_local const Caller* current = nullptr;
  const Client& client;
  const Request& request;
};

void answer_tool(const Reply& reply, Outcome outcome) {
  if (const auto* fault = std::get_if<Fault>(&outcome)) {
    reply.reject({.message = fault->message, .hint = std::string(fault->data["hint"].text())});
  } else if (const auto result = from_exact_json(std::get<Value>(std::move(outcome)))) {
    reply.resolve(*result);
  } else {
    reply.reject({.message = cat("the tool's result is not valid: ", result.error().message)});
  }
}

void ask_client(const std::string& name, ToolCall call, const Reply& reply) {
  if (Caller::current == nullptr) {
    reply.reject({.message = "a tool can be called only while code runs"});
    return;
  }
  // A guest that cancels each call at once could else pile them up before a slow client.
  while (!Caller::current->client.has_room()) {
    if (Caller::current->request.cancelled() || call_is_due_to_stop()) {
      reply.reject({.message = "the client is too slow to take the tool's call"});
      return;
    }
  }
  Value::Map params{{"call", Caller::current->request.id()}, {"name", name}};
  params.emplace_back("arguments", std::move(call.arguments));
  params.emplace_back("extra", std::move(call.extra));
  Expected<Value> request = Value(std::move(params));
  if (const Libraries present = *Caller::current->client.libraries;
      needs_libraries(*request, present) && !(request = to_plain(*request, present))) {
    reply.reject({.message = request.error().message});
    return;
  }
  Peer& peer = *Caller::current->client.peer;
  const std::int64_t id = peer.request("tool", *std::move(request), [reply](Outcome outcome) {
    answer_tool(reply, std::move(outcome));
  });
  reply.on_cancel([weak = peer.weak_from_this(), id] {
    if (const auto alive = weak.lock()) {
      alive->cancel(id);
    }
  });
}

}  // namespace

Pending adapted_for(const Client& client, Pending call) {
  std::uint64_t room = kMostPlainBytes;
  const auto adapt = [&](Pending& each) {
    for (auto& [name, argument] : each.arguments) {
      // What is too large for rows is shown as it is, since a person may approve it.
      if (auto plain = to_plain_within(argument, *client.libraries, room)) {
        argument = *std::move(plain);
      }
    }
  };
  adapt(call);
  std::ranges::for_each(call.others, adapt);
  return call;
}

void forward_tools(std::vector<Tool>& tools) {
  for (Tool& tool : tools) {
    const std::string name = tool.group.empty() ? tool.name : cat(tool.group, '.', tool.name);
    tool.blocking = false;
    tool.handler = [name](ToolCall call, const Reply& reply) {
      ask_client(name, std::move(call), reply);
    };
  }
}

Call::Call(Fields& params) {
  params.optional("inputs", options_.inputs)
      .optional("timeout", options_.timeout)
      .optional("cpu_time", options_.cpu_time)
      .optional("fuel", options_.fuel)
      .optional("collect_output", options_.collect_output)
      .optional("want_value", options_.want_value)
      .optional("type_check", options_.type_check)
      .optional("shell", options_.shell)
      .optional("script", options_.script)
      .optional("stream", stream_)
      .optional("paced", paced_)
      .optional("stdin", stdin_);
}

void Call::read_answer(Fields& params) {
  params.optional("call", options_.call)
      .optional("reason", options_.reason)
      .optional("by", options_.by)
      .optional("all", options_.all);
}

Expected<Value> Call::perform(const Client& client, const Request& request,
                              const std::function<Expected<Result>(const RunOptions&)>& start) {
  RunOptions options = std::move(options_);
  const Fd input = stdin_ ? CLOCHE_TAKE(make_memory_file(stdin_->data)) : Fd();
  options.stdin_fd = input.get();
  options.should_interrupt = [&] { return request.cancelled(); };
  OutputFeed feed(client, request, paced_);
  if (stream_) {
    options.on_output = std::bind_front(&OutputFeed::send, &feed);
  }
  const Caller caller(client, request);
  Result result = CLOCHE_TAKE(start(options));
  result.value = to_plain_or_opaque(std::move(result.value), *client.libraries);
  if (result.pending) {
    result.pending = adapted_for(client, *std::move(result.pending));
  }
  return to_value(std::move(result));
}

}  // namespace cloche::rpc
