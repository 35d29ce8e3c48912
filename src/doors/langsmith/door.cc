#include "doors/langsmith/door.h"

#include "base/contained.h"
#include "doors/langsmith/creation.h"
#include "doors/langsmith/files.h"
#include "doors/langsmith/links.h"
#include "doors/langsmith/requests.h"
#include "doors/langsmith/tunnel.h"
#include "http/json_body.h"
#include "http/routing.h"
#include "http/status.h"
#include "service/log.h"

namespace cloche::langsmith {
namespace {

constexpr std::uint64_t kLargestControlBody = 1 << 20;
constexpr std::string_view kPlanes = "/planes/";

struct PlaneRoute {
  std::string_view method, path;
  Expected<void> (*handler)(const Visit&);
  /// What the clients call a failure of this route.
  std::string_view error_type = "CommandError";
};

constexpr auto kPlaneRoutes = std::to_array<PlaneRoute>({
    {"POST", "/planes/{id}/execute", execute_at_once},
    {"POST", "/planes/{id}/execute/stream/start", start_stream},
    {"POST", "/planes/{id}/execute/stream/resume", resume_stream},
    {"POST", "/planes/{id}/execute/stream/stdin", write_input},
    {"POST", "/planes/{id}/execute/stream/kill", kill_command},
    {"GET", "/planes/{id}/execute/ws", execute_over_socket},
    {"GET", "/planes/{id}/tunnel", run_tunnel},
    {"GET", "/planes/{id}/download", download, "ReadError"},
    {"HEAD", "/planes/{id}/download", download, "ReadError"},
    {"POST", "/planes/{id}/upload", upload, "WriteError"},
    {"POST", "/planes/{id}/glob", find_paths, "ReadError"},
    {"POST", "/planes/{id}/grep", find_text, "ReadError"},
});

/// What follows the root. Older clients leave out "/api", and so share their root with E2B's API,
/// none of whose ids is such a word.
std::optional<std::string_view> within_door(std::string_view path) {
  if (is_among(path, {"/info", "/api/info", "/api/v1/info"})) {
    return "/info";
  }
  if (path.starts_with(kRoot)) {
    return path.substr(kRoot.size());
  }
  const std::string_view older = kRoot.substr(kRoot.find("/v2"));
  const std::string_view rest = path.starts_with(older) ? path.substr(older.size()) : "";
  return rest.starts_with("/boxes") || rest.starts_with("/snapshots") ? std::optional(rest)
                                                                      : std::nullopt;
}

Error no_route(std::string_view method, std::string_view path) {
  return refusal(
      ErrorKind::kUnsupported, "Cloche does not offer ", quote(cat(method, ' ', path)),
      " of LangSmith's API. It has sandboxes, their commands, files and ports, and snapshots");
}

/// The clients take a 403 to mean that the key is wrong, and a 422 that a field is.
HttpResponse control_failure(const Error& error) {
  if (error.kind != ErrorKind::kInvalid && error.kind != ErrorKind::kDenied) {
    return failure(error);
  }
  const Value detail =
      Value::Map{{"type", "value_error"}, {"loc", Value::List{"body"}}, {"msg", error.message}};
  return http::json_response(422, Value::Map{{"detail", Value::List{detail}}});
}

}  // namespace

service::Computers::Door computer_door() {
  return {.variables = [](const Record&) { return Environment(); },
          .attach =
              [](const Record& record, std::shared_ptr<Computer> computer) {
                if (!record.directory.empty()) {
                  // If this fails, each command says why.
                  std::ignore = computer->change("make_directory", record.directory);
                }
                return std::make_shared<Commands>(std::move(computer));
              }};
}

struct Door::Call {
  Door& door;
  const HttpRequest& request;
  Value body;
  /// What stands for the name in the route's path, and the sandbox if that is {box}.
  std::string name;
  std::shared_ptr<HostedComputer> sandbox = {};

  /// Describes the sandbox, unless `outcome` is an error.
  Expected<HttpResponse> describe(const Expected<void>& outcome = {}) const {
    CLOCHE_TRY(outcome);
    return http::json_response(200, describe_box(sandbox->record(), request));
  }
};

struct Door::Route {
  using Answer = Expected<HttpResponse>;
  std::string_view method, path;
  Answer (*handler)(const Call&);
};

const std::vector<Door::Route>& Door::routes() {
  using Answer = Route::Answer;
  static const std::vector<Route> table{
      {"GET", "/info",
       [](const Call&) -> Answer { return http::json_response(200, Value::Map()); }},
      {"POST", "/boxes",
       [](const Call& call) { return call.door.boxes_.create(call.request, call.body); }},
      {"GET", "/boxes", [](const Call& call) { return call.door.boxes_.list(call.request); }},
      {"POST", "/boxes/batch-delete",
       [](const Call& call) { return call.door.boxes_.remove_several(call.body); }},
      {"GET", "/boxes/{box}", [](const Call& call) { return call.describe(); }},
      {"GET", "/boxes/{box}/status", [](const Call& call) { return call.describe(); }},
      {"PATCH", "/boxes/{box}",
       [](const Call& call) {
         return call.describe(call.door.boxes_.update(*call.sandbox, call.body));
       }},
      {"POST", "/boxes/{box}/start",
       [](const Call& call) { return call.describe(call.door.boxes_.start(*call.sandbox)); }},
      {"POST", "/boxes/{box}/stop",
       [](const Call& call) { return call.describe(Boxes::stop(*call.sandbox)); }},
      {"DELETE", "/boxes/{box}",
       [](const Call& call) -> Answer {
         CLOCHE_TRY(call.sandbox->end("killed"));
         return HttpResponse{.status = 204};
       }},
      {"POST", "/boxes/{box}/service-url",
       [](const Call& call) {
         return make_service_url(call.door.setup_, call.sandbox->record(), call.request, call.body);
       }},
      {"POST", "/boxes/{box}/download-url",
       [](const Call& call) {
         return make_download_url(call.sandbox->record(), call.request, call.body);
       }},
      {"POST", "/boxes/{box}/snapshot",
       [](const Call& call) { return call.door.snapshots_.capture(call.sandbox, call.body); }},
      {"POST", "/snapshots",
       [](const Call& call) { return call.door.snapshots_.make_from_image(call.body); }},
      {"GET", "/snapshots",
       [](const Call& call) { return call.door.snapshots_.list(call.request); }},
      {"GET", "/snapshots/{snapshot}",
       [](const Call& call) { return call.door.snapshots_.get(call.name); }},
      {"DELETE", "/snapshots/{snapshot}",
       [](const Call& call) { return call.door.snapshots_.remove(call.name); }},
      {"GET", "/snapshots-by-name/{name}",
       [](const Call& call) { return call.door.snapshots_.list_tags(call.name); }},
  };
  return table;
}

bool Door::takes(const HttpRequest& request) {
  return Link::of(request) || within_door(http::path_of(request));
}

void Door::handle(http::Exchange& exchange, const http::Access& access,
                  service::RequestTrace& trace) {
  const Expected<void> answered = contained([&] { return answer(exchange, access, trace); });
  if (answered) {
    return;
  }
  if (exchange.status() != 0) {
    exchange.abort();
    return;
  }
  if (http::kind_of(answered.error()) == ErrorKind::kOther) {
    service::log("fault", {{"route", trace.route}, {"error", answered.error().message}});
  }
  exchange.respond(control_failure(answered.error()));
}

Expected<void> Door::answer(http::Exchange& exchange, const http::Access& access,
                            service::RequestTrace& trace) {
  const HttpRequest& request = exchange.request();
  if (const std::optional<Link> link = Link::of(request)) {
    return follow_link(setup_, *link, exchange, trace);
  }
  const std::string_view path = *within_door(http::path_of(request));
  if (const std::optional<http::Refusal> why = access.check(request)) {
    exchange.respond(failure(why->status, "Unauthorized", why->reason));
  } else if (!exchange.admit()) {
    exchange.abort();
  } else if (path.starts_with(kPlanes)) {
    return pass_to_sandbox(path, exchange, trace);
  } else {
    exchange.respond(CLOCHE_TAKE(control(path, exchange, trace)));
  }
  return {};
}

Expected<HttpResponse> Door::control(std::string_view path, http::Exchange& exchange,
                                     service::RequestTrace& trace) {
  const HttpRequest& request = exchange.request();
  for (const Route& route : routes()) {
    auto names = route.method == request.method ? http::match_path(route.path, path) : std::nullopt;
    if (!names) {
      continue;
    }
    trace.route = route.path;
    Call call{*this, request, CLOCHE_TAKE(http::read_fields(exchange, kLargestControlBody)),
              names->empty() ? "" : names->front()};
    if (route.path.starts_with("/boxes/{box}")) {
      call.sandbox = CLOCHE_TAKE(boxes_.find(call.name));
      trace.sandbox = call.sandbox->id();
    }
    return route.handler(call);
  }
  return no_route(request.method, path);
}

Expected<void> Door::pass_to_sandbox(std::string_view path, http::Exchange& exchange,
                                     service::RequestTrace& trace) const {
  const std::string& method = exchange.request().method;
  const auto* route = std::ranges::find_if(kPlaneRoutes, [&](const PlaneRoute& row) {
    return row.method == method && http::match_path(row.path, path);
  });
  if (route == kPlaneRoutes.end()) {
    return no_route(method, path);
  }
  trace.route = route->path;
  const auto sandbox =
      setup_.computers.find(http::match_path(route->path, path)->front(), kDoorName);
  const auto entered = sandbox ? (*sandbox)->enter() : sandbox.error();
  if (!entered) {
    return route->handler == execute_over_socket ? refuse_over_socket(exchange, entered.error())
                                                 : entered.error();
  }
  trace.sandbox = (*sandbox)->id();
  auto& commands = static_cast<Commands&>(**entered);
  Expected<void> answered = route->handler({exchange, (*sandbox)->record(), commands});
  if (answered || exchange.status() != 0) {
    return answered;
  }
  // An errno here is the guest's. Once the computer has ended, that is the cause of any failure.
  const Error error =
      commands.computer().is_running()
          ? http::as_guest_error(answered.error())
          : refusal(ErrorKind::kConflict, "the sandbox has stopped or been deleted");
  const int status = http::status_of(error);
  exchange.respond(status == 403 || status == 404 || status == 429
                       ? failure(error)
                       : failure(status, route->error_type, error.message));
  return {};
}

}  // namespace cloche::langsmith
