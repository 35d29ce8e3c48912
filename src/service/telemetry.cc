#include "service/telemetry.h"

#include <algorithm>

#include "base/json.h"
#include "service/log.h"

namespace cloche::service {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return cat("# HELP ", name, ' ', help, "\n# TYPE ", name, ' ', type, '\n');
}

std::string single(std::string_view name, std::string_view help, std::uint64_t value) {
  return cat(heading(name, name.ends_with("_total") ? "counter" : "gauge", help), name, ' ', value,
             '\n');
}

std::string seconds_in(Duration time) {
  return write_json(std::chrono::duration<double>(time).count());
}

std::uint64_t resident_memory() {
  const auto pages = read_file("/proc/self/statm", 4096);
  const auto fields = split(pages ? std::string_view(*pages) : std::string_view(), ' ');
  return fields.size() > 1 ? parse_whole<std::uint64_t>(fields[1]).value_or(0) * ::getpagesize()
                           : 0;
}

}  // namespace

RequestTrace Telemetry::begin() {
  ++in_flight_;
  return {};
}

void Telemetry::end(const RequestTrace& trace, std::string_view method, int status) {
  const Duration time = Clock::now() - trace.began;
  --in_flight_;
  {
    const std::lock_guard lock(mutex_);
    Tally& tally = tallies_[trace.route];
    ++tally.by_status[status];
    ++tally.count;
    tally.time += time;
    for (std::size_t bucket = 0; bucket < tally.within.size(); ++bucket) {
      tally.within[bucket] +=
          time <= std::chrono::milliseconds(kBucketMilliseconds[bucket]) ? 1 : 0;
    }
  }
  constexpr std::size_t kLongestMethod = 8;
  Value::Map fields{{"method", method.size() <= kLongestMethod ? method : "other"},
                    {"route", trace.route},
                    {"status", status},
                    {"ms", time / std::chrono::milliseconds(1)}};
  if (!trace.sandbox.empty()) {
    fields.emplace_back("sandbox", trace.sandbox);
  }
  if (!trace.tenant.empty()) {
    fields.emplace_back("tenant", trace.tenant);
  }
  log("request", std::move(fields));
}

std::string Telemetry::report(Registry& registry, const Computers& computers) const {
  const Capacity::Use use = registry.capacity().use();
  const auto paused = std::ranges::count_if(computers.all(), [](const auto& sandbox) {
    return sandbox->peek([](const Record& record) { return record.paused; });
  });
  std::string text = cat(
      single("cloche_sandboxes_running", "Sandboxes of every door.", use.sandboxes),
      single("cloche_sandboxes_limit", "--max-sandboxes.", registry.caps().max_sandboxes),
      single("cloche_sandboxes_paused", "Sandboxes that are on disk.", paused),
      single("cloche_sandboxes_lost_total", "Not saved whole when due to pause.",
             registry.losses()),
      single("cloche_memory_reserved_bytes", "The sum of the memory limits.", use.memory),
      single("cloche_stored_bytes", "Paused sandboxes and snapshots.", computers.stored_bytes()),
      single("cloche_requests_in_flight", "Requests that are being served.", in_flight_),
      single("cloche_log_lines_dropped_total", "While the log was not read.", dropped_log_lines()),
      single("process_resident_memory_bytes", "Of the server alone.", resident_memory()));
  if (const auto most = registry.caps().max_memory) {
    text += single("cloche_memory_limit_bytes", "--max-memory.", *most);
  }

  constexpr std::string_view kCount = "cloche_requests_total";
  constexpr std::string_view kTime = "cloche_request_duration_seconds";
  std::string counts = heading(kCount, "counter", "Requests that have been answered.");
  std::string times = heading(kTime, "histogram", "From a request's head to its answer's end.");
  const std::lock_guard lock(mutex_);
  for (const auto& [route, tally] : tallies_) {
    const std::string label = cat("{route=\"", route, '"');
    for (const auto& [status, count] : tally.by_status) {
      counts += cat(kCount, label, ",status=\"", status, "\"} ", count, '\n');
    }
    for (std::size_t bucket = 0; bucket < tally.within.size(); ++bucket) {
      times += cat(kTime, "_bucket", label, ",le=\"",
                   seconds_in(std::chrono::milliseconds(kBucketMilliseconds[bucket])), "\"} ",
                   tally.within[bucket], '\n');
    }
    times +=
        cat(kTime, "_bucket", label, ",le=\"+Inf\"} ", tally.count, '\n', kTime, "_sum", label,
            "} ", seconds_in(tally.time), '\n', kTime, "_count", label, "} ", tally.count, '\n');
  }
  return cat(text, counts, times);
}

}  // namespace cloche::service
