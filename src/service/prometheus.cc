#include "service/prometheus.h"

#include "base/json.h"
#include "base/text.h"

namespace cloche::service::prometheus {
namespace {

std::string seconds_in(Duration time) {
  return write_json(std::chrono::duration<double>(time).count());
}

std::string series(std::string_view name, std::string_view labels) {
  return labels.empty() ? cat(name, ' ') : cat(name, '{', labels, "} ");
}

}  // namespace

std::string heading(std::string_view name, std::string_view help) {
  const std::string_view type = name.ends_with("_total")              ? "counter"
                                : name.ends_with("_duration_seconds") ? "histogram"
                                                                      : "gauge";
  return cat("# HELP ", name, ' ', help, "\n# TYPE ", name, ' ', type, '\n');
}

std::string sample(std::string_view name, std::string_view labels, std::uint64_t value) {
  return cat(series(name, labels), value, '\n');
}

std::string sample(std::string_view name, std::string_view labels, Duration value) {
  return cat(series(name, labels), seconds_in(value), '\n');
}

std::string single(std::string_view name, std::string_view help, std::uint64_t value) {
  return heading(name, help) + sample(name, {}, value);
}

std::string tenant_label(std::string_view tenant) { return cat("tenant=\"", tenant, '"'); }

std::string tenant_labels(std::string_view tenant, Tier tier) {
  return cat(tenant_label(tenant), ",tier=\"", name_of(tier), '"');
}

void Histogram::add(Duration time) {
  ++count_;
  sum_ += time;
  for (std::size_t bucket = 0; bucket < within_.size(); ++bucket) {
    within_[bucket] += time <= std::chrono::milliseconds(kBucketMilliseconds[bucket]) ? 1 : 0;
  }
}

std::string Histogram::samples(std::string_view name, std::string_view labels) const {
  const std::string buckets = cat(name, "_bucket");
  std::string text;
  for (std::size_t bucket = 0; bucket < within_.size(); ++bucket) {
    const std::string bound = seconds_in(std::chrono::milliseconds(kBucketMilliseconds[bucket]));
    text += sample(buckets, cat(labels, ",le=\"", bound, '"'), within_[bucket]);
  }
  return cat(text, sample(buckets, cat(labels, ",le=\"+Inf\""), count_),
             sample(cat(name, "_sum"), labels, sum_), sample(cat(name, "_count"), labels, count_));
}

}  // namespace cloche::service::prometheus
