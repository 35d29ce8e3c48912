// Spans, the contexts that join them (W3C Trace Context), and their form in OTLP.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cloche/value.h"

namespace cloche::service::traces {

struct Context {
  /// 32 and 16 hexadecimal digits.
  std::string trace_id, span_id;
  bool is_sampled = false;
  std::string state = {};

  /// From a caller's `traceparent` and `tracestate`. Nothing if the first is not valid. A state
  /// that is too long or is not plain text is left out.
  static std::optional<Context> parse(std::string_view parent, std::string_view state = {});
  /// As a `traceparent`.
  std::string text() const;
};

struct Span {
  /// The numbers are OTLP's.
  enum class Kind : std::uint8_t { kInternal = 1, kServer = 2, kClient = 3 };
  using Time = std::chrono::system_clock::time_point;

  Context context;
  /// Empty for the root of a trace.
  std::string parent_id;
  std::string name;
  Kind kind = Kind::kInternal;
  Time began = {}, ended = {};
  /// Their values are text, integers or floats.
  Value::Map attributes = {};
  /// Unless it is empty, the span has failed, and this is its `error.type`.
  std::string error = {};
};

/// One `Span` message. Long text is cut, so that its size is bounded.
std::string encode(const Span& span);
/// An `ExportTraceServiceRequest` of spans that `encode` has made.
std::string encode_export(const Value::Map& resource, std::span<const std::string> spans);

}  // namespace cloche::service::traces
