#include "doors/server/gathering.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/errors.h"
#include "base/json.h"
#include "doors/e2b/listing.h"
#include "doors/langsmith/pages.h"
#include "http/status.h"

namespace cloche::server {
namespace {

bool is_success(const HttpResponse& response) { return response.status / 100 == 2; }

/// What each replica is asked. LangSmith's pages are cut only from the whole list.
HttpRequest request_for_part(HttpRequest request, Gathering how) {
  const std::string path(http::path_of(request));
  if (how == Gathering::kE2bPage) {
    request.headers.push_back({cat(e2b::Listing::kPartHeader), "1"});
  } else if (how == Gathering::kBoxes || how == Gathering::kBoxSnapshots) {
    request.target = path;
  } else if (how == Gathering::kBoxTags) {
    request.target = path.substr(0, path.find("-by-name"));
  }
  return request;
}

Value::List all_under(std::string_view key, const Value::List& bodies) {
  Value::List items;
  for (const Value& body : bodies) {
    items.insert(items.end(), body[key].items().begin(), body[key].items().end());
  }
  return items;
}

/// Of the snapshots that have the same name and tag, only the newest keeps the tag.
Value::List with_one_holder_of_each_tag(Value::List snapshots) {
  std::ranges::sort(snapshots, std::greater(),
                    [](const Value& snapshot) { return snapshot["created_at"].text(); });
  std::set<std::string> held;
  for (Value& snapshot : snapshots) {
    if (!held.insert(write_json(Value::List{snapshot["name"], snapshot["tags"]})).second) {
      for (auto& [key, value] : *snapshot.get<Value::Map>()) {
        value = key.text() == "tags" ? Value::List() : value;
      }
    }
  }
  return snapshots;
}

Expected<HttpResponse> tags_among(const Value::List& snapshots, const HttpRequest& request) {
  const std::string_view path = http::path_of(request);
  const std::string name = http::percent_decode(path.substr(path.rfind('/') + 1));
  std::map<std::string_view, Value> ids;
  for (const Value& snapshot : snapshots) {
    if (snapshot["name"].text() == name && !snapshot["tags"].items().empty()) {
      ids[snapshot["tags"].items().front().text()] = snapshot["id"];
    }
  }
  if (ids.empty()) {
    return refusal(ErrorKind::kNotFound, "the snapshot ", quote(name), " was not found");
  }
  Value::List tags;
  tags.reserve(ids.size());
  for (const auto& [tag, id] : ids) {
    tags.emplace_back(Value::Map{{"tag", tag}, {"snapshot_id", id}});
  }
  return http::json_response(200, Value::Map{{"name", name}, {"tags", std::move(tags)}});
}

Value deletions_among(const Value::List& bodies) {
  const Value::List deleted = all_under("deleted", bodies);
  std::map<std::string, Value> reasons;
  for (const Value& skip : all_under("skipped", bodies)) {
    // The owner's reason, if there is an owner, is any but this one.
    const bool is_absent = skip["reason"].text().ends_with("was not found");
    if (std::ranges::count(deleted, skip["name"]) == 0 &&
        (!is_absent || !reasons.contains(cat(skip["name"].text())))) {
      reasons[cat(skip["name"].text())] = skip;
    }
  }
  Value::List skipped;
  skipped.reserve(reasons.size());
  for (auto& [name, skip] : reasons) {
    skipped.push_back(std::move(skip));
  }
  return Value::Map{{"deleted", deleted}, {"skipped", std::move(skipped)}};
}

Value metrics_among(const Value::List& bodies) {
  Value::Map latest;
  for (const Value& body : bodies) {
    const Value::Map& own = body["sandboxes"].entries();
    latest.insert(latest.end(), own.begin(), own.end());
  }
  return Value::Map{{"sandboxes", std::move(latest)}};
}

/// One of the console's lists, in the order that a single server gives it.
Value::Map overview_among(const Value::List& bodies, const HttpRequest& request) {
  const std::string_view path = http::path_of(request);
  const std::string_view key = path.substr(path.rfind('/') + 1);
  Value::List items = all_under(key, bodies);
  if (key == "approvals") {
    std::ranges::sort(items, {}, [](const Value& call) {
      return std::pair(call["sandbox"]["created"].text(), call["sandbox"]["id"].text());
    });
  } else {
    std::ranges::sort(items, std::greater(), [](const Value& item) {
      const std::string_view state = item["state"].text();
      return std::tuple(state == "waiting", state == "running",
                        item["updated"].text(item["created"].text()), item["id"].text());
    });
  }
  const auto limit = parse_whole<std::size_t>(http::query_value(request, "limit").value_or(""));
  items.resize(std::min(items.size(), limit.value_or(items.size())));
  Value::Map whole;
  whole.emplace_back(key, std::move(items));
  std::int64_t count = 0;
  std::map<std::string_view, std::int64_t> counts;
  for (const Value& body : bodies) {
    count += body["count"].integer();
    for (const auto& [state, number] : body["counts"].entries()) {
      counts[state.text()] += number.integer();
    }
  }
  if (key == "approvals") {
    whole.emplace_back("count", count);
  } else if (key == "sandboxes") {
    whole.emplace_back("counts", Value::Map(counts.begin(), counts.end()));
  }
  return whole;
}

Expected<HttpResponse> join_parts(const std::vector<HttpResponse>& parts,
                                  const HttpRequest& request, Gathering how, bool is_complete) {
  if (how == Gathering::kE2bPage) {
    return CLOCHE_TAKE(e2b::Listing::read(request)).join(parts);
  }
  Value::List bodies;
  for (const HttpResponse& part : parts) {
    bodies.push_back(CLOCHE_TAKE(parse_json(part.body)));
  }
  switch (how) {
    case Gathering::kBoxes:
      return langsmith::page_of(request, "sandboxes", all_under("items", bodies));
    case Gathering::kBoxSnapshots:
      return langsmith::page_of(request, "snapshots",
                                with_one_holder_of_each_tag(all_under("items", bodies)));
    case Gathering::kBoxTags:
      return tags_among(with_one_holder_of_each_tag(all_under("items", bodies)), request);
    case Gathering::kBoxDeletions:
      return http::json_response(200, deletions_among(bodies));
    case Gathering::kOverview: {
      Value::Map whole = overview_among(bodies, request);
      if (!is_complete) {
        whole.emplace_back("incomplete", true);
      }
      HttpResponse response = parts.front();
      response.body = write_json(std::move(whole));
      return response;
    }
    default:
      return http::json_response(200, metrics_among(bodies));
  }
}

}  // namespace

Expected<HttpResponse> gather(const service::replicas::Peers& peers, const HttpRequest& request,
                              Gathering how) {
  // A person is better served by part of the console's lists, which say that it is a part.
  const bool needs_all = how != Gathering::kAnySuccess && how != Gathering::kOverview;
  // A deletion that is to be refused should have no effect.
  if (needs_all && peers.view().away != 0) {
    return service::replicas::replica_is_away();
  }
  bool is_complete = false;
  const std::vector<HttpResponse> parts =
      peers.send_to_all(request_for_part(request, how), is_complete);
  if (const auto success = std::ranges::find_if(parts, is_success);
      how == Gathering::kAnySuccess && success != parts.end()) {
    return *success;
  }
  if (parts.empty() || (!is_complete && how != Gathering::kOverview)) {
    return service::replicas::replica_is_away();
  }
  // Any other failure says more than "not found".
  const auto worst = std::ranges::max_element(parts, {}, [](const HttpResponse& part) {
    return is_success(part) ? 0 : part.status == 404 ? 1 : 2;
  });
  return is_success(*worst) ? join_parts(parts, request, how, is_complete) : *worst;
}

}  // namespace cloche::server
