#include "service/traces/activity.h"

#include <utility>

#include "base/text.h"
#include "service/call_counts.h"
#include "service/traces/exporter.h"

namespace cloche::service::traces {
namespace {

thread_local Acting* innermost_acting = nullptr;

/// Its context is empty unless traces are on. Within the process, a parent's decision always holds.
Span span_below(const Context& parent, std::string name, WallTime began) {
  Span span{
      .context = parent, .parent_id = parent.span_id, .name = std::move(name), .began = began};
  if (parent.is_sampled) {
    span.context.span_id = active_settings()->child_of(parent).span_id;
  }
  return span;
}

std::string name_of_call(CallWatcher::Kind kind) {
  return kind == CallWatcher::Kind::kCell      ? "cell"
         : kind == CallWatcher::Kind::kCommand ? "command"
                                               : "resume";
}

std::string_view known_method(std::string_view method) {
  for (const std::string_view known :
       {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}) {
    if (method == known) {
      return known;
    }
  }
  return "_OTHER";
}

}  // namespace

Activity::Activity(std::string name, const std::optional<Context>& parent) {
  if (const Settings* settings = active_settings()) {
    span_ = {.context = settings->child_of(parent),
             .parent_id = parent ? parent->span_id : "",
             .name = std::move(name),
             .kind = Span::Kind::kServer,
             .began = std::chrono::system_clock::now()};
  }
}

Activity::~Activity() {
  span_.ended = std::chrono::system_clock::now();
  submit(span_);
}

std::shared_ptr<Activity> Activity::of_http(const HttpRequest& request) {
  auto activity =
      std::make_shared<Activity>("", Context::parse(header_value(request.headers, "traceparent"),
                                                    header_value(request.headers, "tracestate")));
  activity->is_socket_ = find_header(request.headers, "upgrade") != nullptr;
  return activity;
}

void Activity::end_http(std::string_view method, std::string_view route, int status) {
  if (span_.context.is_sampled) {
    span_.name = cat(known_method(method), ' ', route);
    set("http.request.method", known_method(method));
    set("http.route", route);
    set("http.response.status_code", status);
    span_.error = status >= 500 ? cat(status) : "";
  }
}

std::shared_ptr<Activity> Activity::of_method(std::string_view method, std::string_view parent,
                                              std::string_view state) {
  std::optional<Context> context = Context::parse(parent, state);
  if (const auto carrier = current();
      !context && carrier && (!carrier->is_socket_ || !carrier->span_.parent_id.empty())) {
    context = carrier->context();
  }
  auto activity = std::make_shared<Activity>(std::string(method), context);
  activity->set("rpc.method", method);
  return activity;
}

std::shared_ptr<Activity> Activity::current() {
  return innermost_acting != nullptr ? innermost_acting->activity_ : nullptr;
}

std::optional<Context> Activity::context() const {
  return span_.context.trace_id.empty() ? std::nullopt : std::optional(span_.context);
}

void Activity::set(std::string_view key, Value value) {
  if (span_.context.is_sampled) {
    span_.attributes.emplace_back(key, std::move(value));
  }
}

Acting::Acting(std::shared_ptr<Activity> activity)
    : activity_(std::move(activity)), outer_(std::exchange(innermost_acting, this)) {
  if (activity_ && (active_settings() != nullptr || call_counts().is_wanted())) {
    watch_.emplace(static_cast<CallWatcher&>(*this));
  }
}

Acting::~Acting() { innermost_acting = outer_; }

void Acting::call_started(const Start& start) {
  if (innermost_acting != this) {
    return;
  }
  const Options& options = start.options;
  call_ = {
      span_below(activity_->context().value_or(Context()), name_of_call(start.kind), start.time),
      options.tenant, options.tier};
  if (call_->span.context.is_sampled) {
    Value::Map& attributes = call_->span.attributes;
    attributes = {{"cloche.tier", name_of(options.tier)},
                  {"cloche.language", name_of(start.language)}};
    if (!options.tenant.empty()) {
      attributes.emplace_back("cloche.tenant", options.tenant);
    }
    if (!options.id.empty()) {
      attributes.emplace_back("cloche.session.id", options.id);
    }
  }
}

void Acting::request_ended(const Request& request, const Answer& answer) {
  if (!call_) {
    return;
  }
  const bool is_tool = request.effect.kind == "tool";
  if (is_tool) {
    call_counts().add_tool_call(call_->tenant, call_->tier, answer.failure.has_value());
  }
  if (!call_->span.context.is_sampled) {
    return;
  }
  const std::string& detail = request.effect.target;
  Span span = span_below(call_->span.context, cat("execute_tool ", detail), request.began);
  span.ended = answer.time;
  span.error = answer.failure ? "failed" : "";
  if (is_tool) {
    span.attributes = {{"gen_ai.operation.name", "execute_tool"}, {"gen_ai.tool.name", detail}};
  } else {
    // It is "METHOD ORIGIN/PATH", and a path may hold a secret.
    const std::vector<std::string_view> parts = split(detail, '/');
    span.name = known_method(detail.substr(0, detail.find(' ')));
    span.kind = Span::Kind::kClient;
    span.attributes = {{"http.request.method", span.name},
                       {"server.address", parts.size() > 2 ? parts[2] : ""}};
    if (!answer.failure) {
      span.attributes.emplace_back("http.response.status_code", answer.result["status"].integer());
    }
  }
  submit(span);
}

void Acting::call_ended(const Expected<Result>& result) {
  if (!call_) {
    return;
  }
  Running call = *std::exchange(call_, std::nullopt);
  Span& span = call.span;
  span.ended = std::chrono::system_clock::now();
  const std::string_view status = result ? name_of(result->status) : "fault";
  const auto cpu = std::chrono::duration_cast<Duration>(
      std::chrono::duration<double, std::milli>(result ? result->usage.cpu_ms : 0));
  call_counts().add_call(call.tenant, call.tier, status, span.ended - span.began, cpu);
  if (span.context.is_sampled) {
    span.attributes.emplace_back("cloche.status", status);
    span.attributes.emplace_back("cloche.cpu_seconds", std::chrono::duration<double>(cpu).count());
    const bool went_well =
        result && (result->status == Status::kOk || result->status == Status::kPaused);
    span.error = went_well ? "" : status;
    submit(span);
  }
}

}  // namespace cloche::service::traces
