#include "doors/langsmith/snapshots.h"

#include <algorithm>

#include "base/contained.h"
#include "doors/langsmith/pages.h"
#include "doors/langsmith/requests.h"
#include "http/status.h"
#include "policy/fields.h"

namespace cloche::langsmith {
namespace {

constexpr std::size_t kMostPending = 64;
constexpr std::chrono::seconds kTimeToAnswer{5};

template <typename Future>
bool is_over(const Future& future, std::chrono::seconds patience = {}) {
  return future.wait_for(patience) == std::future_status::ready;
}

std::string reference_to(const Record& record) { return cat(record.name, ':', record.note("tag")); }

Value describe_snapshot(const Record& record, const std::map<std::string, Record>& tagged,
                        std::string_view status = "ready", const Value& message = {}) {
  const auto holder = tagged.find(reference_to(record));
  const bool has_tag = holder != tagged.end() && holder->second.id == record.id;
  const std::string image = record.note("image");
  return Value::Map{{"id", record.id},
                    {"name", record.name},
                    {"tags", has_tag ? Value::List{record.note("tag")} : Value::List()},
                    {"status", status},
                    {"status_message", message},
                    {"description", record.note("description")},
                    {"docker_image", image.empty() ? Value() : image},
                    {"source_sandbox_id", image.empty() ? record.source : Value()},
                    {"fs_capacity_bytes", record.disk},
                    {"architecture", architecture()},
                    {"labels", value_of(record.metadata)},
                    {"run_config", describe_run_config(record)},
                    {"created_at", service::describe_moment(record.started)},
                    {"updated_at", service::describe_moment(record.started)}};
}

Expected<Record> read_snapshot(const Value& body, const Record& source, const Offer& offer) {
  CLOCHE_TRY(refuse_lacking(body, {{"registry_id", "it pulls from no registry"},
                                   {"checkpoint", "leave it out to capture the present state"},
                                   {"include", "a snapshot keeps its variables and its folder"},
                                   {"image_config", "start your servers with `run`"},
                                   {"startup_command", "start your servers with `run`"},
                                   {"nested_virtualization", "leave it out"}}));
  CLOCHE_TRY(check_architecture(body));
  Record record = source.for_snapshot();
  record.id = service::random_uuid();
  record.door = kDoorName;
  record.notes["tag"] = "latest";
  CLOCHE_TRY(read_field(body, "name", record.name));
  CLOCHE_TRY(read_field(body, "tag", record.notes["tag"]));
  CLOCHE_TRY(read_field(body, "description", record.notes["description"]));
  CLOCHE_TRY(read_field(body, "labels", record.metadata));
  CLOCHE_TRY(check_name("name", record.name));
  CLOCHE_TRY(check_name("tag", record.notes["tag"]));
  CLOCHE_TRY(read_run_config(body, record.env, record.directory));
  record.disk = *CLOCHE_TAKE(record.within(offer)).disk;
  return record;
}

Error no_snapshot(std::string_view reference) {
  return refusal(ErrorKind::kNotFound, "the snapshot ", quote(reference), " was not found");
}

}  // namespace

std::map<std::string, Record> Snapshots::tagged() const {
  std::map<std::string, Record> newest;
  for (const Record& record : setup_.computers.snapshots(kDoorName)) {
    if (Record& held = newest[reference_to(record)]; record.started >= held.started) {
      held = record;
    }
  }
  return newest;
}

std::optional<service::Storage::Item> Snapshots::find(const std::string& reference) const {
  const std::map<std::string, Record> all = tagged();
  const auto named =
      all.find(reference.find(':') == std::string::npos ? reference + ":latest" : reference);
  return setup_.computers.find_snapshot(named != all.end() ? named->second.id : reference,
                                        kDoorName);
}

Expected<HttpResponse> Snapshots::begin(const Record& record,
                                        const std::function<Expected<Content>()>& save) {
  std::unique_lock lock(mutex_);
  pending_.remove_if([&](const Pending& earlier) {
    return is_over(earlier.saved) && (earlier.saved.get() || pending_.size() >= kMostPending);
  });
  if (pending_.size() >= kMostPending) {
    return refusal(ErrorKind::kBusy, kMostPending, " snapshots are being saved; try again later");
  }
  const auto store = [this, record, save] {
    return contained([&]() -> Expected<void> {
      const Content content = CLOCHE_TAKE(save());
      return setup_.computers.add_snapshot(record, content.bytes);
    });
  };
  const std::shared_future<Expected<void>> saved = std::async(std::launch::async, store);
  pending_.push_back({record, saved});
  lock.unlock();
  is_over(saved, kTimeToAnswer);
  HttpResponse response = CLOCHE_TAKE(get(record.id));
  response.status = 201;
  return response;
}

Expected<HttpResponse> Snapshots::capture(const std::shared_ptr<HostedComputer>& sandbox,
                                          const Value& body) {
  CLOCHE_TRY(
      refuse_lacking(body, {{"docker_image", "run the steps in a sandbox, and capture that"}}));
  const Record source = sandbox->record();
  if (source.disposable) {
    return invalid("a sandbox that is not persistent cannot be captured");
  }
  Record record = CLOCHE_TAKE(read_snapshot(body, source, setup_.offer));
  CLOCHE_TRY(read_field(body, "include_memory", record.has_memory));
  return begin(record, [sandbox, memory = record.has_memory]() -> Expected<Content> {
    const auto awake = CLOCHE_TAKE(sandbox->enter());
    return sandbox->capture(memory);
  });
}

Expected<HttpResponse> Snapshots::make_from_image(const Value& body) {
  const std::string image(body["docker_image"].text());
  const service::Template base = CLOCHE_TAKE(setup_.templates.for_image(image, setup_.offer));
  const Record blank{.id = "image", .door = kDoorName, .tier = base.tier, .image = base.image};
  Record record = CLOCHE_TAKE(read_snapshot(body, blank, setup_.offer));
  record.notes["image"] = image;
  return begin(record, [this, blank]() -> Expected<Content> {
    const auto sandbox = CLOCHE_TAKE(setup_.computers.create(blank, nullptr));
    Expected<Content> content = sandbox->capture(false);
    std::ignore = sandbox->end("built");
    return content;
  });
}

Expected<HttpResponse> Snapshots::get(const std::string& reference) {
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [record, saved] : pending_) {
      if (record.id == reference && !is_over(saved)) {
        return http::json_response(200, describe_snapshot(record, {}, "building"));
      }
      if (record.id == reference && !saved.get()) {
        return http::json_response(
            200, describe_snapshot(record, {}, "failed", saved.get().error().message));
      }
    }
  }
  const auto item = find(reference);
  if (!item) {
    return no_snapshot(reference);
  }
  return http::json_response(200, describe_snapshot(item->record, tagged()));
}

Expected<HttpResponse> Snapshots::list(const HttpRequest& request) const {
  const std::map<std::string, Record> newest = tagged();
  Value::List items;
  for (const Record& record : setup_.computers.snapshots(kDoorName)) {
    items.push_back(describe_snapshot(record, newest));
  }
  return page_of(request, "snapshots", std::move(items));
}

Expected<HttpResponse> Snapshots::list_tags(const std::string& name) const {
  Value::List tags;
  for (const auto& [reference, record] : tagged()) {
    if (record.name == name) {
      tags.emplace_back(Value::Map{{"tag", record.note("tag")}, {"snapshot_id", record.id}});
    }
  }
  if (tags.empty()) {
    return no_snapshot(name);
  }
  return http::json_response(200, Value::Map{{"name", name}, {"tags", std::move(tags)}});
}

Expected<HttpResponse> Snapshots::remove(const std::string& reference) {
  const auto item = find(reference);
  if (!item || !CLOCHE_TAKE(setup_.computers.remove_snapshot(item->record.id, kDoorName))) {
    return no_snapshot(reference);
  }
  return HttpResponse{.status = 204};
}

}  // namespace cloche::langsmith
