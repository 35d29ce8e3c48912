#include "service/telemetry.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "service/call_counts.h"
#include "service/log.h"
#include "service/overview.h"
#include "service/traces/activity.h"
#include "service/traces/exporter.h"

namespace cloche::service {
namespace {

std::uint64_t resident_memory() {
  const auto pages = read_file("/proc/self/statm", 4096);
  const auto fields = split(pages ? std::string_view(*pages) : std::string_view(), ' ');
  return fields.size() > 1 ? parse_whole<std::uint64_t>(fields[1]).value_or(0) * ::getpagesize()
                           : 0;
}

std::string sandbox_samples(std::string_view name, Tenant& tenant) {
  std::map<std::pair<std::string, std::string>, std::uint64_t> counts;
  // One tenant's damaged store must not cost the operator all other series.
  if (const auto sandboxes = list_sandboxes(tenant)) {
    for (const SandboxSummary& sandbox : *sandboxes) {
      ++counts[{sandbox.tier, sandbox.state}];
    }
  }
  std::string text;
  for (const auto& [kind, count] : counts) {
    text += prometheus::sample(name,
                               cat(prometheus::tenant_label(tenant.name()), ",tier=\"", kind.first,
                                   "\",state=\"", kind.second, '"'),
                               count);
  }
  return text;
}

std::string status_samples(std::string_view name, std::string_view label,
                           const std::map<int, std::uint64_t>& counts) {
  std::string text;
  for (const auto& [status, count] : counts) {
    text += prometheus::sample(name, cat(label, ",status=\"", status, '"'), count);
  }
  return text;
}

}  // namespace

Telemetry::Telemetry() { call_counts().want(); }

RequestTrace Telemetry::begin(const HttpRequest& request) {
  RequestTrace trace{.activity = traces::Activity::of_http(request)};
  ++in_flight_;
  return trace;
}

void Telemetry::end(const RequestTrace& trace, std::string_view method, int status) {
  const Duration time = Clock::now() - trace.began;
  --in_flight_;
  {
    const std::lock_guard lock(mutex_);
    Tally& tally = routes_[trace.route];
    ++tally.by_status[status];
    tally.times.add(time);
    if (trace.is_known) {
      ++tenants_[trace.tenant][status];
    }
  }
  constexpr std::size_t kLongestMethod = 8;
  Value::Map fields{{"method", method.size() <= kLongestMethod ? method : "other"},
                    {"route", trace.route},
                    {"status", status},
                    {"ms", time / std::chrono::milliseconds(1)}};
  // Probes and scrapes would outnumber all other spans.
  if (is_among(trace.route, {"/health", "/metrics"})) {
    trace.activity->discard();
  }
  trace.activity->end_http(method, trace.route, status);
  if (!trace.sandbox.empty()) {
    fields.emplace_back("sandbox", trace.sandbox);
    trace.activity->set("cloche.sandbox.id", trace.sandbox);
  }
  if (!trace.tenant.empty()) {
    fields.emplace_back("tenant", trace.tenant);
    trace.activity->set("cloche.tenant", trace.tenant);
  }
  if (const auto context = trace.activity->context(); context && context->is_sampled) {
    fields.emplace_back("trace_id", context->trace_id);
  }
  log("request", std::move(fields));
}

std::string Telemetry::by_route() const {
  constexpr std::string_view kCount = "cloche_requests_total";
  constexpr std::string_view kTime = "cloche_request_duration_seconds";
  std::string counts = prometheus::heading(kCount, "Requests that have been answered.");
  std::string times = prometheus::heading(kTime, "From a request's head to its answer's end.");
  const std::lock_guard lock(mutex_);
  for (const auto& [route, tally] : routes_) {
    const std::string label = cat("route=\"", route, '"');
    counts += status_samples(kCount, label, tally.by_status);
    times += tally.times.samples(kTime, label);
  }
  return counts + times;
}

std::string Telemetry::by_tenant(std::span<Tenant* const> tenants) const {
  using prometheus::heading;
  constexpr std::string_view kSandboxes = "cloche_tenant_sandboxes";
  constexpr std::string_view kMemory = "cloche_tenant_memory_reserved_bytes";
  constexpr std::string_view kStored = "cloche_tenant_stored_bytes";
  constexpr std::string_view kRequests = "cloche_tenant_requests_total";
  std::string sandboxes = heading(kSandboxes, "Sandboxes and sessions of every door.");
  std::string memory = heading(kMemory, "The sum of the memory limits of those that run.");
  std::string stored = heading(kStored, "Paused sandboxes and snapshots.");
  std::string requests = heading(kRequests, "Requests with a key or a token.");
  for (Tenant* tenant : tenants) {
    const std::string label = prometheus::tenant_label(tenant->name());
    sandboxes += sandbox_samples(kSandboxes, *tenant);
    memory += prometheus::sample(kMemory, label, tenant->registry().capacity().use().memory);
    stored += prometheus::sample(kStored, label, tenant->computers().stored_bytes());
    const std::lock_guard lock(mutex_);
    if (const auto own = tenants_.find(tenant->name()); own != tenants_.end()) {
      requests += status_samples(kRequests, label, own->second);
    }
  }
  return cat(sandboxes, memory, stored, requests);
}

std::string Telemetry::report(Tenant& tenant) const {
  return by_tenant(std::array{&tenant}) + call_counts().report(tenant.name());
}

std::string Telemetry::report(std::span<Tenant* const> tenants, std::uint64_t losses) const {
  using prometheus::single;
  Registry& registry = tenants.front()->registry();
  const Capacity::Use use = registry.capacity().total();
  std::uint64_t paused = 0, stored = 0;
  for (Tenant* tenant : tenants) {
    paused += std::ranges::count_if(tenant->computers().all(), [](const auto& sandbox) {
      return sandbox->peek([](const Record& record) { return record.paused; });
    });
    stored += tenant->computers().stored_bytes();
  }
  const traces::ExportCounts spans = traces::export_counts();
  std::string text = cat(
      single("cloche_sandboxes_running", "Sandboxes of every door.", use.sandboxes),
      single("cloche_sandboxes_limit", "--max-sandboxes.", registry.caps().max_sandboxes),
      single("cloche_sandboxes_paused", "Sandboxes that are on disk.", paused),
      single("cloche_sandboxes_lost_total", "Not saved whole when due to pause.", losses),
      single("cloche_memory_reserved_bytes", "The sum of the memory limits.", use.memory),
      single("cloche_stored_bytes", "Paused sandboxes and snapshots.", stored),
      single("cloche_requests_in_flight", "Requests that are being served.", in_flight_),
      single("cloche_log_lines_dropped_total", "While the log was not read.", dropped_log_lines()),
      single("cloche_spans_exported_total", "Spans that the collector took.", spans.sent),
      single("cloche_spans_dropped_total", "Spans that it did not take in time.", spans.dropped),
      single("process_resident_memory_bytes", "Of the server alone.", resident_memory()));
  if (const auto most = registry.caps().max_memory) {
    text += single("cloche_memory_limit_bytes", "--max-memory.", *most);
  }
  return cat(text, by_route(), by_tenant(tenants), call_counts().report(std::nullopt));
}

}  // namespace cloche::service
