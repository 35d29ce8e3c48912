#include "doors/serve/server.h"

#include <poll.h>

#include <thread>

#include "base/json.h"
#include "base/paths.h"
#include "cloche/session.h"
#include "doors/mcp/endpoint.h"
#include "doors/rpc/remote.h"
#include "doors/serve/control.h"
#include "doors/serve/gate.h"
#include "doors/serve/log.h"

namespace cloche::serve {
namespace {

constexpr int kMillisecondsBetweenRounds = 100;

mcp::Policy within_caps(const Setup& setup, Capacity& capacity) {
  mcp::Policy policy = setup.mcp;
  policy.max_sessions = setup.policy.max_sandboxes;
  policy.reserve = [&capacity, most = setup.policy.max_memory](
                       const Options& options) -> Expected<std::shared_ptr<void>> {
    if (most && options.memory > most) {
      return fail("a session of the ", name_of(options.tier), " tier takes more than the server's ",
                  describe_size(*most), " of memory (--max-memory); choose another tier");
    }
    return capacity.reserve(options);
  };
  return policy;
}

class Server {
 public:
  Server(const Setup& setup, Shelf& shelf, mcp::Catalog& catalog)
      : setup_(setup),
        capacity_(setup.policy),
        commons_{setup.policy, capacity_, shelf},
        fleet_(commons_),
        control_(setup.policy, fleet_, setup.domain),
        mcp_(within_caps(setup, capacity_), catalog),
        endpoint_(mcp_),
        remote_{.options = setup.policy.options,
                .tiers = setup.policy.tiers,
                .images = setup.policy.images,
                .max_request = setup.policy.max_request,
                .reserve = [this](const Options& options) { return capacity_.reserve(options); },
                .idle_timeout = setup.policy.idle_timeout} {}

  void run(http::Listener& listener, int stop) {
    const std::jthread upkeep([&] {
      for (pollfd watched{stop, POLLIN, 0}; ::poll(&watched, 1, kMillisecondsBetweenRounds) < 1;) {
        fleet_.tend();
        mcp_.end_idle_sessions(setup_.policy.idle_timeout);
      }
      log("stopping");
    });
    listener.serve({.handle = [&](http::Exchange& exchange) { handle(exchange); },
                    .explain =
                        [](const http::Refusal& why) {
                          return write_json(error_object({why.reason, why.status}));
                        },
                    .max_body = setup_.policy.max_request,
                    .max_connections = setup_.max_connections,
                    .time_to_drain = setup_.time_to_drain,
                    .on_drained = [&] { fleet_.close(); }},
                   stop);
  }

 private:
  void handle(http::Exchange& exchange) {
    Visit visit = telemetry_.begin();
    if (const Expected<void> answered = route(exchange, visit); !answered) {
      if (status_of(answered.error()) == 500) {
        log("fault", {{"route", visit.route}, {"error", answered.error().message}});
      }
      exchange.respond(error_response(answered.error()));
    }
    telemetry_.end(visit, exchange.request().method, exchange.status());
  }

  Expected<void> route(http::Exchange& exchange, Visit& visit) {
    const HttpRequest& request = exchange.request();
    if (const std::optional<Address> address = Address::of(request)) {
      exchange.forget_headers([&](const Header& header) { return setup_.access.is_key(header); });
      return pass_inside(fleet_, *address, exchange, visit);
    }
    const std::string_view path = http::path_of(request);
    for (const std::string_view own : {"/health", "/metrics", "/mcp", "/rpc"}) {
      visit.route = path == own ? own : visit.route;
    }
    if (path == "/health") {
      exchange.respond(json_response(200, Value::Map{{"status", "ok"}}));
    } else if (const std::optional<http::Refusal> why = setup_.access.check(request)) {
      HttpResponse response = error_response({why->reason, why->status});
      response.headers.insert(response.headers.end(), why->headers.begin(), why->headers.end());
      exchange.respond(response);
    } else if (path == "/metrics") {
      exchange.respond({.status = 200,
                        .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
                        .body = telemetry_.report(commons_, fleet_)});
    } else if (path == "/mcp") {
      endpoint_.handle(exchange);
    } else if (path == "/rpc") {
      rpc::serve_remote(exchange, remote_);
    } else {
      exchange.respond(CLOCHE_TAKE(control_.answer(exchange, visit)));
    }
    return {};
  }

  const Setup& setup_;
  Capacity capacity_;
  const Commons commons_;
  Fleet fleet_;
  Control control_;
  mcp::Server mcp_;
  mcp::Endpoint endpoint_;
  const rpc::RemotePolicy remote_;
  Telemetry telemetry_;
};

/// Finds what would make every request for the default template fail.
Expected<void> try_default(const Policy& policy) {
  const Options options = CLOCHE_TAKE(policy.options_for({.tier = policy.options.tier}));
  CLOCHE_TRY(Capacity(policy).reserve(options));
  CLOCHE_TAKE(Computer::start(options))->close();
  return {};
}

}  // namespace

Expected<void> run_server(const Setup& setup, mcp::Catalog& catalog, http::Listener& listener,
                          int stop) {
  const Policy& policy = setup.policy;
  CLOCHE_TRY(mcp::check_hidden_from_guests(policy.options, "serve"));
  if (setup.mcp.stores_sessions) {
    CLOCHE_TRY(mcp::check_hidden_from_guests(policy.options, "sessions"));
  }
  const auto shelf = CLOCHE_TAKE(
      Shelf::open(CLOCHE_TAKE(state_folder(policy.options.state_dir, "serve")), policy.max_stored));
  CLOCHE_TRY(try_default(policy));
  {
    Server server(setup, *shelf, catalog);
    log("listening",
        {{"url", listener.url()}, {"version", version()}, {"tier", name_of(policy.options.tier)}});
    setup.on_ready();
    server.run(listener, stop);
  }
  log("stopped");
  flush_log();
  return {};
}

}  // namespace cloche::serve
