#include "doors/console/routes.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "http/json_body.h"
#include "http/routing.h"
#include "http/status.h"

namespace cloche::console {
namespace {

constexpr std::uint64_t kLargestRequest = 1 << 20;

struct Route {
  std::string_view method;
  std::string_view path;
  Expected<Value> (*answer)(const Asked&);
};

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/console/api/viewer", describe_viewer},
    {"GET", "/console/api/sandboxes", list_sandboxes},
    {"GET", "/console/api/approvals", list_approvals},
    {"GET", "/console/api/histories", list_histories},
    {"GET", "/console/api/sandboxes/{id}/history", read_history},
    {"GET", "/console/api/sandboxes/{id}/files", list_files},
    {"GET", "/console/api/sandboxes/{id}/file", send_file},
    {"POST", "/console/api/sandboxes/{id}/answer", answer_call},
    {"POST", "/console/api/sandboxes/{id}/pause", pause_sandbox},
    {"POST", "/console/api/sandboxes/{id}/kill", kill_sandbox},
    {"POST", "/console/api/run", try_code},
});

Expected<service::Tenant*> tenant_named(const Tenants& tenants, const HttpRequest& request) {
  const std::string name = http::query_value(request, "tenant").value_or("");
  const auto found = std::ranges::find_if(
      tenants, [&](const auto& tenant) { return name.empty() || tenant->name() == name; });
  if (found == tenants.end()) {
    return refusal(ErrorKind::kNotFound, "this key has no tenant ", quote(name));
  }
  return found->get();
}

}  // namespace

Expected<std::uint64_t> Asked::number(std::string_view name, std::uint64_t usual) const {
  const std::string text = query(name);
  const std::optional<std::uint64_t> given =
      text.empty() ? usual : parse_whole<std::uint64_t>(text);
  if (!given) {
    return refusal(ErrorKind::kInvalid, name, ": ", quote(text), " is not a whole number");
  }
  return *given;
}

std::string Asked::viewer() const {
  return tenants.front()->name().empty() ? "operator" : tenants.front()->name();
}

Expected<void> answer(const Tenants& tenants, http::Exchange& exchange,
                      service::RequestTrace& trace) {
  const HttpRequest& request = exchange.request();
  exchange.add_header({"Cache-Control", "no-store"});
  for (const Route& route : kRoutes) {
    const auto names = http::match_path(route.path, http::path_of(request));
    if (!names) {
      continue;
    }
    trace.route = route.path;
    if (request.method != route.method) {
      return refusal(ErrorKind::kWrongMethod, route.path, " takes ", route.method);
    }
    const Value body =
        CLOCHE_TAKE(route.answer({tenants, *CLOCHE_TAKE(tenant_named(tenants, request)), exchange,
                                  names->empty() ? "" : names->front(),
                                  CLOCHE_TAKE(http::read_fields(exchange, kLargestRequest))}));
    if (exchange.status() == 0) {
      exchange.respond(http::json_response(200, body));
    }
    return {};
  }
  return refusal(ErrorKind::kNotFound, "the console's API has no such path");
}

}  // namespace cloche::console
