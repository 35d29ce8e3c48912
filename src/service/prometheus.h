// Prometheus's text format.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "cloche/options.h"

namespace cloche::service::prometheus {

/// A name that ends in "_total" is a counter's, one in "_duration_seconds" a histogram's, and any
/// other a gauge's.
std::string heading(std::string_view name, std::string_view help);
/// `labels` are such as `a="1",b="2"`, or empty.
std::string sample(std::string_view name, std::string_view labels, std::uint64_t value);
std::string sample(std::string_view name, std::string_view labels, Duration value);
/// A series with no labels, and its heading.
std::string single(std::string_view name, std::string_view help, std::uint64_t value);
/// No tenant's name needs an escape. The operator's is empty.
std::string tenant_label(std::string_view tenant);
std::string tenant_labels(std::string_view tenant, Tier tier);

class Histogram {
 public:
  void add(Duration time);
  std::string samples(std::string_view name, std::string_view labels) const;

 private:
  static constexpr std::array<int, 8> kBucketMilliseconds{5,    25,   100,    250,
                                                          1000, 5000, 30'000, 300'000};
  std::array<std::uint64_t, kBucketMilliseconds.size()> within_{};
  std::uint64_t count_ = 0;
  Duration sum_{};
};

}  // namespace cloche::service::prometheus
