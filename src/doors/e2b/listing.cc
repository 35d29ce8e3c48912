#include "doors/e2b/listing.h"

#include <algorithm>

#include "base/json.h"
#include "doors/e2b/ids.h"
#include "http/status.h"

namespace cloche::e2b {
namespace {

constexpr std::size_t kLargestPage = 100;

/// The SDKs escape each key and value, and then make a form of them.
std::string decode_twice(std::string_view text) {
  return http::percent_decode(http::form_decode(text));
}

}  // namespace

std::string without_default_tag(std::string_view name) {
  constexpr std::string_view kTag = ":default";
  return std::string(name.substr(0, name.size() - (name.ends_with(kTag) ? kTag.size() : 0)));
}

Expected<Listing> Listing::read(const HttpRequest& request) {
  const auto given = [&](std::string_view name) {
    return http::query_value(request, name).value_or("");
  };
  Listing listing;
  listing.is_part_ = find_header(request.headers, kPartHeader) != nullptr;
  listing.template_ = given("template");
  listing.source_ = parts_of_id(given("sandboxID")).id;
  listing.name_ = without_default_tag(given("name"));

  const std::string metadata = given("metadata");
  for (const std::string_view pair : split(metadata, '&')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      return refusal(ErrorKind::kInvalid, "metadata: ", quote(pair),
                     " is not of the form KEY=VALUE");
    }
    listing.metadata_.emplace_back(decode_twice(pair.substr(0, equals)),
                                   decode_twice(pair.substr(equals + 1)));
  }

  // The first version of the route lists all that runs, with no pages.
  const bool is_first_version = http::path_of(request) == "/sandboxes";
  if (const std::string states = is_first_version ? "running" : given("state"); !states.empty()) {
    listing.running_ = listing.paused_ = false;
    for (const std::string_view state : split(states, ',')) {
      if (state != "running" && state != "paused") {
        return refusal(ErrorKind::kInvalid, "state: ", quote(state),
                       " is neither running nor paused");
      }
      (state == "running" ? listing.running_ : listing.paused_) = true;
    }
  }

  const std::string order = given("order");
  listing.ascending_ = order == "asc";
  if (!listing.ascending_ && order != "desc" && !order.empty()) {
    return refusal(ErrorKind::kInvalid, "order: ", quote(order), " is neither asc nor desc");
  }
  if (const std::string text = given("startedAfter"); !text.empty()) {
    const auto moment = service::parse_moment(text);
    if (!moment) {
      return refusal(ErrorKind::kInvalid, "startedAfter: ", quote(text),
                     " is not like 2030-01-31T12:00:00Z");
    }
    listing.started_after_ = *moment;
  }
  listing.limit_ = is_first_version ? SIZE_MAX : kLargestPage;
  if (const std::string text = given("limit"); !text.empty()) {
    listing.limit_ = std::min(parse_whole<std::size_t>(text).value_or(0), kLargestPage);
    if (listing.limit_ == 0) {
      return refusal(ErrorKind::kInvalid, "limit: ", quote(text), " is not a whole number above 0");
    }
  }
  if (const std::string token = given("nextToken"); !token.empty()) {
    const std::size_t dash = token.find('-');
    const auto moment = parse_whole<service::Moment>(token.substr(0, dash));
    if (!moment || dash == std::string::npos) {
      return refusal(ErrorKind::kInvalid, "nextToken: it is not one that this server gave");
    }
    listing.after_ = {*moment, token.substr(dash + 1)};
  }
  return listing;
}

bool Listing::precedes(const Place& first, const Place& second) const {
  return ascending_ ? first < second : second < first;
}

bool Listing::wants(const Record& record) const {
  const auto has = [&](const auto& wanted) {
    const auto found = record.metadata.find(wanted.first);
    return found != record.metadata.end() && found->second == wanted.second;
  };
  const auto fits = [](const std::string& filter, const std::string& value) {
    return filter.empty() || filter == value;
  };
  return (record.paused ? paused_ : running_) && record.started >= started_after_ &&
         fits(template_, record.template_name) && fits(source_, record.source) &&
         fits(name_, record.id) && std::ranges::all_of(metadata_, has) &&
         (!after_ || precedes(*after_, {record.started, record.id}));
}

HttpResponse Listing::page(const std::vector<Record>& records,
                           const std::function<Value(const Record&)>& describe) const {
  std::map<Place, const Record*> ordered;
  for (const Record& record : records) {
    ordered[{record.started, record.id}] = &record;
  }
  Value::List items;
  std::string token;
  while (!ordered.empty() && items.size() < limit_) {
    const Record& record =
        *ordered.extract(ascending_ ? ordered.begin() : std::prev(ordered.end())).mapped();
    items.push_back(is_part_ ? Value::List{record.started, record.id, describe(record)}
                             : describe(record));
    token = cat(record.started, '-', record.id);
  }
  HttpResponse response = http::json_response(200, std::move(items));
  if (!ordered.empty()) {
    response.headers.push_back({"X-Next-Token", token});
  }
  return response;
}

Expected<HttpResponse> Listing::join(std::span<const HttpResponse> parts) const {
  std::map<std::string, std::pair<service::Moment, Value>> newest;
  bool has_more = false;
  for (const HttpResponse& part : parts) {
    has_more = has_more || find_header(part.headers, "x-next-token") != nullptr;
    const Value rows = CLOCHE_TAKE(parse_json(part.body));
    for (const Value& row : rows.items()) {
      if (const Value::List& fields = row.items(); fields.size() == 3) {
        auto& held = newest[cat(fields[1].text())];
        if (const service::Moment started = fields[0].integer(); started >= held.first) {
          held = {started, fields[2]};
        }
      }
    }
  }
  std::vector<Record> records;
  records.reserve(newest.size());
  for (const auto& [id, held] : newest) {
    records.push_back({.id = id, .started = held.first});
  }
  std::string token;
  HttpResponse response = page(records, [&](const Record& record) {
    token = cat(record.started, '-', record.id);
    return newest[record.id].second;
  });
  if (has_more && find_header(response.headers, "x-next-token") == nullptr) {
    response.headers.push_back({"X-Next-Token", token});
  }
  return response;
}

}  // namespace cloche::e2b
