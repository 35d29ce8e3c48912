#include "doors/server/errands.h"

#include "base/crypto.h"
#include "base/errors.h"
#include "doors/e2b/admission.h"
#include "doors/e2b/control.h"
#include "doors/e2b/ids.h"
#include "doors/e2b/listing.h"
#include "doors/langsmith/door.h"
#include "doors/langsmith/links.h"
#include "doors/mcp/server/endpoint.h"
#include "doors/mcp/server/resources.h"
#include "http/json_body.h"

namespace cloche::server {
namespace {

using service::replicas::Naming;
using Subject = Errand::Subject;
using IsBuiltIn = std::function<bool(const std::string&)>;

constexpr std::uint64_t kLargestControlBody = 1 << 20;
/// No door gives anything a longer name, so no replica need be asked about one.
constexpr std::size_t kLongestSubject = 1024;

std::optional<Subject> subject(const char* kind, std::string_view name, Naming naming) {
  return name.empty() || name.size() > kLongestSubject
             ? std::nullopt
             : std::optional(Subject{kind, cat(name), naming});
}

std::optional<Subject> computer(std::string_view id) {
  return is_hex(id, service::Record::kIdLength) ? subject(kinds::kComputer, id, Naming::kId)
                                                : std::nullopt;
}

std::optional<Subject> session(std::string_view name) {
  return subject(kinds::kSession, name, Naming::kName);
}

std::optional<Subject> box_snapshot(std::string_view reference) {
  const bool is_uuid = reference.size() == 36 && is_hex(replace_all(cat(reference), "-", ""), 32);
  return subject(kinds::kBoxSnapshot, reference, is_uuid ? Naming::kId : Naming::kTag);
}

/// Null if it is not JSON, which its door will say.
Expected<Value> body_of(http::Exchange& exchange, std::uint64_t limit = kLargestControlBody) {
  CLOCHE_TRY(exchange.read_whole_body(limit));
  Expected<Value> body = http::parse_body(exchange, exchange.request().body);
  if (!body && body.error().kind == ErrorKind::kInvalid) {
    return Value();
  }
  return body;
}

/// Decoded, and with empty ones after them, so that the first four can always be read.
std::vector<std::string> segments_of(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path.substr(path.starts_with('/') ? 1 : 0), '/')) {
    segments.push_back(http::percent_decode(segment));
  }
  segments.resize(std::max<std::size_t>(segments.size(), 4));
  return segments;
}

Expected<Errand> errand_of_creation(http::Exchange& exchange, const IsBuiltIn& is_built_in) {
  const std::string name(CLOCHE_TAKE(body_of(exchange))["templateID"].text("base"));
  if (!is_built_in(name)) {
    return Errand{subject(kinds::kSnapshot, e2b::without_default_tag(name), Naming::kReplaced)};
  }
  const std::string_view key = exchange.header("idempotency-key");
  return Errand{.joins = subject(kinds::kReplay, key.empty() ? "" : sha256(key), Naming::kName)};
}

Expected<Errand> errand_of_e2b(http::Exchange& exchange, const IsBuiltIn& is_built_in) {
  const std::string& method = exchange.request().method;
  std::string_view path = http::path_of(exchange.request());
  path.remove_prefix(path.starts_with("/v2/") || path.starts_with("/v3/") ? 3 : 0);
  const std::vector<std::string> at = segments_of(path);
  if (method == "GET" && is_among(path, {"/sandboxes", "/snapshots"})) {
    return Errand{.gathering = Gathering::kE2bPage};
  }
  if (method == "GET" && path == "/sandboxes/metrics") {
    return Errand{.gathering = Gathering::kE2bMetrics};
  }
  if (method == "POST" && path == "/sandboxes") {
    return errand_of_creation(exchange, is_built_in);
  }
  if (at[0] == "sandboxes") {
    Errand errand{computer(e2b::parts_of_id(at[1]).id)};
    if (method == "POST" && at[2] == "snapshots") {
      const std::string name(CLOCHE_TAKE(body_of(exchange))["name"].text());
      errand.replaces =
          subject(kinds::kSnapshot, e2b::without_default_tag(name), Naming::kReplaced);
    }
    return errand;
  }
  if (at[0] != "templates") {
    return Errand();
  }
  const Subject templates{kinds::kTemplates, ""};
  if (at[1] == "aliases" || (method == "DELETE" && at[1] != "tags")) {
    return Errand{.gathering = Gathering::kAnySuccess};
  }
  if (method == "POST" && at[2] == "builds") {
    const std::string base(CLOCHE_TAKE(body_of(exchange))["fromTemplate"].text());
    return Errand{
        .about = templates,
        .base = subject(kinds::kSnapshot, is_built_in(base) ? "" : e2b::without_default_tag(base),
                        Naming::kReplaced)};
  }
  return path == "/templates" ? Errand{.joins = templates} : Errand{templates};
}

Expected<Errand> errand_of_langsmith(http::Exchange& exchange, std::string_view path,
                                     const IsBuiltIn& is_built_in) {
  const std::string& method = exchange.request().method;
  const std::vector<std::string> at = segments_of(path);
  if (method == "GET" &&
      (is_among(path, {"/boxes", "/snapshots"}) || at[0] == "snapshots-by-name")) {
    return Errand{.gathering = at[0] == "boxes"       ? Gathering::kBoxes
                               : at[0] == "snapshots" ? Gathering::kBoxSnapshots
                                                      : Gathering::kBoxTags};
  }
  if (at[0] == "planes") {
    return Errand{computer(at[1])};
  }
  if (at[0] == "snapshots") {
    return Errand{box_snapshot(at[1])};
  }
  if (at[0] != "boxes") {
    return Errand();
  }
  if (method == "POST" && path == "/boxes/batch-delete") {
    CLOCHE_TRY(body_of(exchange));
    return Errand{.gathering = Gathering::kBoxDeletions};
  }
  Errand errand{subject(kinds::kBox, at[1], Naming::kName)};
  if ((method == "POST" && path == "/boxes") || method == "PATCH") {
    const Value body = CLOCHE_TAKE(body_of(exchange));
    errand.takes = subject(kinds::kBox, body["name"].text(), Naming::kName);
    const std::string origin(
        body["snapshot_id"].text(body["snapshot"].text(body["snapshot_name"].text())));
    if (method == "POST" && !is_built_in(origin)) {
      errand.about = box_snapshot(origin);
    }
  }
  return errand;
}

std::string handle_in(const Value& message) {
  for (const Value& member : message.items()) {
    if (std::string handle = member.items().empty() ? handle_in(member) : ""; !handle.empty()) {
      return handle;
    }
  }
  const Value& params = message["params"];
  if (const auto file = mcp::parse_file_uri(params["uri"].text())) {
    return file->session;
  }
  const std::string_view state = params["requestState"].text();
  return cat(state.empty() ? params["arguments"]["session"].text()
                           : state.substr(0, state.find(':')));
}

Expected<Errand> errand_of_mcp(http::Exchange& exchange) {
  const std::string& method = exchange.request().method;
  const std::string_view conversation = exchange.header("mcp-session-id");
  const Value message =
      method == "POST" ? CLOCHE_TAKE(body_of(exchange, mcp::kLargestRequest)) : Value();
  // A cancellation or an answer may be for a call that any replica runs.
  if (!conversation.empty() && (method == "DELETE" || mcp::needs_no_answer(message))) {
    return Errand{.gathering = Gathering::kAnySuccess};
  }
  if (auto handle = subject(kinds::kMcpSession, handle_in(message), Naming::kId)) {
    return Errand{.about = std::move(handle), .conversation = cat(conversation)};
  }
  return Errand{message["method"].text() == "initialize"
                    ? std::nullopt
                    : subject(kinds::kMcpConversation, conversation, Naming::kId)};
}

Errand errand_of_console(const HttpRequest& request, std::string_view path) {
  if (request.method == "GET" && is_among(path, {"/sandboxes", "/approvals", "/histories"})) {
    return {.gathering = Gathering::kOverview};
  }
  const std::vector<std::string> at = segments_of(path);
  // A history outlasts its sandbox.
  if (request.method == "GET" && at[2] == "history") {
    return {.gathering = Gathering::kAnySuccess};
  }
  return {.about = at[0] == "sandboxes" ? session(at[1]) : std::nullopt,
          .tenant = http::query_value(request, "tenant").value_or("")};
}

}  // namespace

std::optional<Errand> errand_of_token(const HttpRequest& request) {
  const std::string line = cat(request.method, ' ', request.target);
  if (const std::optional<e2b::Address> address = e2b::Address::of(request)) {
    if (!address->sandbox_id.empty()) {
      return Errand{computer(address->sandbox_id)};
    }
    return request.method == "OPTIONS" ? Errand() : Errand{Subject{kinds::kSignedUrl, line}};
  }
  if (e2b::Control::is_upload(request)) {
    return Errand{subject(kinds::kUploadUrl, line, Naming::kName)};
  }
  if (const std::optional<langsmith::Link> link = langsmith::Link::of(request)) {
    return Errand{computer(link->sandbox_id)};
  }
  return std::nullopt;
}

Expected<Errand> errand_of_key(http::Exchange& exchange, const IsBuiltIn& is_built_in) {
  const HttpRequest& request = exchange.request();
  if (const std::optional<std::string_view> path = langsmith::Door::own_path(request)) {
    return errand_of_langsmith(exchange, *path, is_built_in);
  }
  if (http::path_of(request) == "/mcp") {
    return errand_of_mcp(exchange);
  }
  if (http::path_of(request) == "/rpc") {
    return Errand{.about = session(http::query_value(request, "session").value_or("")),
                  .joins = session(http::query_value(request, "name").value_or(""))};
  }
  if (constexpr std::string_view kConsole = "/console/api"; request.target.starts_with(kConsole)) {
    return errand_of_console(request, http::path_of(request).substr(kConsole.size()));
  }
  return errand_of_e2b(exchange, is_built_in);
}

}  // namespace cloche::server
