// The routes that build and tag templates. Each tag of a template is a snapshot, whose id is
// "NAME:TAG", or "NAME" for the tag "default".

#include "doors/e2b/control.h"
#include "doors/e2b/creation.h"
#include "doors/e2b/listing.h"
#include "http/access.h"
#include "http/routing.h"
#include "http/status.h"
#include "policy/fields.h"

namespace cloche::e2b {
namespace {

constexpr std::string_view kUploadRoute = "/templates/uploads/{hash}";
constexpr std::size_t kMostTags = 16;
constexpr service::Moment kTimeToUpload = service::Moment{3600} * 1000;

std::string name_without_tag(std::string_view id) { return cat(id.substr(0, id.find(':'))); }

std::string tag_of(std::string_view id) {
  const std::size_t colon = id.find(':');
  return colon == std::string_view::npos ? "default" : cat(id.substr(colon + 1));
}

std::string upload_signature(std::string_view hash, service::Moment expiry,
                             std::string_view secret) {
  return sha256(cat(hash, ':', expiry, ':', secret));
}

Error no_template(std::string_view name) {
  return refusal(ErrorKind::kNotFound, "the template ", quote(name), " was not found");
}

}  // namespace

Expected<std::vector<std::string>> Control::ids_for_tags(
    std::string_view name, const std::vector<std::string>& tags) const {
  if (tags.empty() || tags.size() > kMostTags) {
    return refusal(ErrorKind::kInvalid, "tags: give from 1 to ", kMostTags);
  }
  std::vector<std::string> ids;
  for (const std::string& tag : tags) {
    if (name.empty() || !is_made_of(tag, "-_.")) {
      return refusal(ErrorKind::kInvalid, quote(cat(name, ':', tag)),
                     " needs a name, and a tag of letters, digits and -_.");
    }
    ids.push_back(without_default_tag(cat(name, ':', tag)));
    CLOCHE_TRY(check_name(ids.back()));
  }
  return ids;
}

Control::Answer Control::request_build(const Call& call) {
  std::string given;
  std::vector<std::string> tags;
  CLOCHE_TRY(read_field(call.body, "alias", given));
  CLOCHE_TRY(read_field(call.body, "name", given));
  CLOCHE_TRY(read_field(call.body, "tags", tags));
  const std::string name = name_without_tag(given);
  if ((tags.empty() || name != given) && std::ranges::count(tags, tag_of(given)) == 0) {
    tags.insert(tags.begin(), tag_of(given));
  }
  // The count of CPUs has no effect, and some frameworks always ask for two.
  const auto memory = CLOCHE_TAKE(read_resources(Value::Map{{"memoryMB", call.body["memoryMB"]}}));
  const std::string build =
      CLOCHE_TAKE(builds_.request({CLOCHE_TAKE(ids_for_tags(name, tags)), memory.value_or(0)}));
  return http::json_response(202, Value::Map{{"templateID", name},
                                             {"buildID", build},
                                             {"public", false},
                                             {"names", Value::List{name}},
                                             {"aliases", Value::List{name}},
                                             {"tags", value_of(tags)}});
}

Control::Answer Control::offer_upload(const Call& call) {
  const std::string& hash = call.second_name;
  CLOCHE_TRY(check_files_hash(hash));
  const service::Moment expiry = service::now() + kTimeToUpload;
  const std::string url =
      cat(http::origin_of(call.request), "/templates/uploads/", hash, "?expires=", expiry,
          "&signature=", upload_signature(hash, expiry, upload_secret_));
  return http::json_response(
      201, Value::Map{{"present", builds_.uploads().find(hash).has_value()}, {"url", url}});
}

bool Control::is_upload(const HttpRequest& request) {
  return request.method == "PUT" && http::match_path(kUploadRoute, http::path_of(request));
}

bool Control::has_signed(const HttpRequest& upload) const {
  const std::string hash = http::match_path(kUploadRoute, http::path_of(upload))->front();
  const auto expiry =
      parse_whole<service::Moment>(http::query_value(upload, "expires").value_or("")).value_or(0);
  return expiry >= service::now() &&
         http::is_same_secret(http::query_value(upload, "signature").value_or(""),
                              upload_signature(hash, expiry, upload_secret_));
}

Expected<HttpResponse> Control::take_upload(http::Exchange& exchange,
                                            service::RequestTrace& trace) {
  trace.route = kUploadRoute;
  const HttpRequest& request = exchange.request();
  const std::string hash = http::match_path(kUploadRoute, http::path_of(request))->front();
  if (!has_signed(request) || !exchange.admit()) {
    return refusal(ErrorKind::kUnauthenticated, "the URL's signature is missing, wrong or expired");
  }
  CLOCHE_TRY(exchange.read_whole_body(caps_.memory_for_bodies() / http::kCopiesOfBody));
  if (request.body.empty()) {
    return refusal(ErrorKind::kInvalid, "the body must be a tar archive");
  }
  CLOCHE_TRY(builds_.uploads().add({.id = hash}, request.body));
  return HttpResponse{.status = 200};
}

Control::Answer Control::start_build(const Call& call) {
  CLOCHE_TRY(builds_.start(call.second_name, CLOCHE_TAKE(Recipe::read(call.body))));
  return HttpResponse{.status = 202};
}

Control::Answer Control::build_status(const Call& call) {
  const auto first =
      parse_whole<std::size_t>(http::query_value(call.request, "logsOffset").value_or("0"));
  if (!first) {
    return refusal(ErrorKind::kInvalid, "logsOffset: it is not a whole number");
  }
  Value::Map status = CLOCHE_TAKE(builds_.find(call.second_name))->describe(*first);
  status.insert(status.end(), {{"templateID", call.name}, {"buildID", call.second_name}});
  return http::json_response(200, std::move(status));
}

Control::Answer Control::assign_tags(const Call& call) {
  std::string target;
  std::vector<std::string> tags;
  CLOCHE_TRY(read_field(call.body, "target", target));
  CLOCHE_TRY(read_field(call.body, "tags", tags));
  const auto item = computers_.find_snapshot(without_default_tag(target));
  if (!item || !is_built(item->record)) {
    return no_template(target);
  }
  const std::vector<std::string> ids = CLOCHE_TAKE(ids_for_tags(name_without_tag(target), tags));
  const Content content = CLOCHE_TAKE(computers_.content_of(*item));
  CLOCHE_TRY(publish(computers_, item->record, ids, content.bytes));
  return http::json_response(
      201, Value::Map{{"tags", value_of(tags)}, {"buildID", item->record.note(kBuildNote)}});
}

Control::Answer Control::remove_tags(const Call& call) {
  std::string name;
  std::vector<std::string> tags;
  CLOCHE_TRY(read_field(call.body, "name", name));
  CLOCHE_TRY(read_field(call.body, "tags", tags));
  const std::vector<Record> records = builds_.tagged(name);
  if (records.empty()) {
    return no_template(name);
  }
  for (const Record& record : records) {
    if (std::ranges::count(tags, tag_of(record.id)) != 0) {
      CLOCHE_TRY(computers_.remove_snapshot(record.id));
    }
  }
  return HttpResponse{.status = 204};
}

Control::Answer Control::list_tags(const Call& call) {
  Value::List tags;
  for (const Record& record : builds_.tagged(call.name)) {
    tags.emplace_back(Value::Map{{"tag", tag_of(record.id)},
                                 {"buildID", record.note(kBuildNote)},
                                 {"createdAt", service::describe_moment(record.started)}});
  }
  if (tags.empty()) {
    return no_template(call.name);
  }
  return http::json_response(200, std::move(tags));
}

}  // namespace cloche::e2b
