#include "doors/server/server.h"

#include <poll.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "base/contained.h"
#include "base/json.h"
#include "cloche/session.h"
#include "doors/console/console.h"
#include "doors/rpc/remote.h"
#include "doors/server/cluster.h"
#include "doors/server/visitor.h"
#include "http/status.h"
#include "service/history_keeper.h"
#include "service/log.h"
#include "service/traces/activity.h"

namespace cloche::server {
namespace {

constexpr int kMillisecondsBetweenRounds = 100;

using service::log;
using service::RequestTrace;

class Server {
 public:
  Server(const Setup& setup, Tenants& tenants) : setup_(setup), tenants_(tenants) {}

  /// Returns the number of sandboxes that the stop has lost.
  std::uint64_t run(http::Listener& listener, int stop) {
    cluster_ = Cluster::join(setup_, tenants_, listener.url());
    std::uint64_t earlier_losses = 0;
    std::jthread upkeep([&] {
      for (pollfd watched{stop, POLLIN, 0}; ::poll(&watched, 1, kMillisecondsBetweenRounds) < 1;) {
        std::ignore = contained([&] {
          earlier_losses = tenants_.losses();
          tenants_.tend();
        });
      }
      std::ignore = contained([] { log("stopping"); });
    });
    listener.serve({.handle = [&](http::Exchange& exchange) { handle(exchange); },
                    .explain =
                        [](const http::Refusal& why) {
                          return write_json(http::error_object(why.status, why.reason));
                        },
                    .max_body = setup_.caps.max_request,
                    .max_held = setup_.caps.memory_for_bodies(),
                    .max_connections = setup_.caps.max_connections,
                    .time_to_drain = setup_.time_to_drain,
                    .on_drained = [&] { tenants_.close(); }},
                   stop);
    upkeep.join();
    return tenants_.losses() - std::min(earlier_losses, tenants_.losses());
  }

 private:
  void handle(http::Exchange& exchange) {
    if (cluster_ && cluster_->answers_peer(exchange)) {
      return;
    }
    RequestTrace trace = telemetry_.begin(exchange.request());
    const service::traces::Acting acting(trace.activity);
    const Expected<void> answered = contained([&] { return route(exchange, trace); });
    // The request is counted as over even if there is no memory for its answer.
    if (!answered && !contained([&] { refuse(exchange, trace, answered.error()); })) {
      exchange.abort();
    }
    telemetry_.end(trace, exchange.request().method, exchange.status());
  }

  static void refuse(http::Exchange& exchange, const RequestTrace& trace, const Error& error) {
    if (http::kind_of(error) == ErrorKind::kOther || error.system_code == ENOMEM) {
      log("fault", {{"route", trace.route}, {"error", error.message}});
    }
    if (exchange.status() == 0) {
      exchange.respond(http::error_response(error));
    } else {
      exchange.abort();
    }
  }

  Expected<void> route(http::Exchange& exchange, RequestTrace& trace) {
    const Visitor visitor = CLOCHE_TAKE(identify(tenants_, setup_.access, exchange));
    service::Tenant& tenant = *visitor.doors->tenant;
    std::shared_ptr<void> entered;
    if (visitor.is_known) {
      trace.tenant = tenant.name();
      trace.is_known = true;
      entered = CLOCHE_TAKE(tenant.gate().enter(exchange.socket()));
      exchange.draw_on(tenant.bodies());
    }
    const auto here = [&] { return answer(visitor, exchange, trace); };
    return cluster_ ? cluster_->route({visitor, exchange, trace, entered, here}) : here();
  }

  std::string metrics_for(service::Tenant& tenant) const {
    if (!tenant.name().empty()) {
      return telemetry_.report(tenant);
    }
    const std::vector<Tenants::Doors> held = tenants_.all();
    std::vector<service::Tenant*> all(held.size());
    std::ranges::transform(held, all.begin(),
                           [](const auto& doors) { return doors->tenant.get(); });
    return telemetry_.report(all, tenants_.losses()) + (cluster_ ? cluster_->metrics() : "");
  }

  Expected<void> answer(const Visitor& visitor, http::Exchange& exchange, RequestTrace& trace) {
    const HttpRequest& request = exchange.request();
    TenantDoors& doors = *visitor.doors;
    service::Tenant& tenant = *doors.tenant;
    if (visitor.address) {
      return e2b::pass_to_sandbox(tenant.computers(), *visitor.address, exchange, trace);
    }
    if (e2b::Control::is_upload(request)) {
      exchange.respond(CLOCHE_TAKE(doors.control.take_upload(exchange, trace)));
      return {};
    }
    if (langsmith::Door::takes(request)) {
      doors.langsmith.handle(exchange, visitor.access, trace);
      return {};
    }
    const std::string_view path = http::path_of(request);
    for (const std::string_view own : {"/health", "/metrics", "/mcp", "/rpc"}) {
      trace.route = path == own ? own : trace.route;
    }
    const bool is_console = console::is_for_api(request);
    if (path == "/health") {
      exchange.respond(http::json_response(200, Value::Map{{"status", "ok"}}));
    } else if (console::is_for_page(request)) {
      trace.route = "/console";
      exchange.respond(CLOCHE_TAKE(console::page_for(request)));
    } else if (const std::optional<http::Refusal> why =
                   is_console ? console::with_own_origin(visitor.access, request).check(request)
                              : visitor.access.check(request)) {
      HttpResponse response =
          http::json_response(why->status, http::error_object(why->status, why->reason));
      response.headers.insert(response.headers.end(), why->headers.begin(), why->headers.end());
      exchange.respond(response);
    } else if (!exchange.admit()) {
      exchange.abort();
    } else if (path == "/metrics") {
      exchange.respond({.status = 200,
                        .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
                        .body = metrics_for(tenant)});
    } else if (is_console) {
      return console::answer(tenants_of(visitor), exchange, trace);
    } else if (path == "/mcp") {
      doors.endpoint.handle(exchange);
    } else if (path == "/rpc") {
      rpc::serve_remote(exchange, tenant);
    } else {
      exchange.respond(CLOCHE_TAKE(doors.control.answer(exchange, trace)));
    }
    return {};
  }

  /// The operator's key looks after all.
  console::Tenants tenants_of(const Visitor& visitor) const {
    console::Tenants tenants;
    for (const Tenants::Doors& doors :
         visitor.doors == tenants_.of_operator() ? tenants_.all() : std::vector{visitor.doors}) {
      tenants.emplace_back(doors, doors->tenant.get());
    }
    return tenants;
  }

  const Setup& setup_;
  Tenants& tenants_;
  service::Telemetry telemetry_;
  /// Null unless there are other replicas.
  std::unique_ptr<Cluster> cluster_;
};

Expected<void> check_safety(const Setup& setup) {
  CLOCHE_TRY(setup.offer.check_hidden("serve"));
  return mcp_sessions(setup, setup.offer).check_hidden();
}

}  // namespace

Expected<void> try_default(const Setup& setup) {
  CLOCHE_TRY(check_safety(setup));
  const Options options = CLOCHE_TAKE(setup.offer.choose({}, setup.offer.options.tier));
  CLOCHE_TRY(service::Capacity(setup.caps).reserve(options));
  CLOCHE_TAKE(Computer::start(options))->close();
  return {};
}

Expected<void> run_server(const Setup& setup, mcp::Catalog& catalog, http::Listener& listener,
                          int stop) {
  CLOCHE_TRY(check_safety(setup));
  const Options& options = setup.offer.options;
  std::uint64_t lost = 0;
  {
    const std::unique_ptr<Tenants> tenants = CLOCHE_TAKE(Tenants::open(setup, catalog));
    const std::jthread keeper = CLOCHE_TAKE(service::keep_histories(setup.offer));
    Server server(setup, *tenants);
    log("listening",
        {{"url", listener.url()}, {"version", version()}, {"tier", name_of(options.tier)}});
    setup.on_ready();
    lost = server.run(listener, stop);
  }
  log("stopped");
  service::flush_log();
  if (lost > 0) {
    return fail("the work of ", lost, lost == 1 ? " sandbox" : " sandboxes",
                " was lost as the server stopped; the log's `lost` lines say which, and why");
  }
  return {};
}

}  // namespace cloche::server
