// The routes for forks and snapshots.

#include "base/crypto.h"
#include "base/text.h"
#include "doors/e2b/control.h"
#include "doors/e2b/creation.h"
#include "doors/e2b/forms.h"
#include "doors/e2b/ids.h"
#include "doors/e2b/listing.h"
#include "http/status.h"
#include "policy/fields.h"

namespace cloche::e2b {
namespace {

constexpr std::uint32_t kMostForks = 20;
constexpr std::size_t kLongestName = 128;

Value describe_snapshot(const Record& record) {
  // A snapshot's record has its name in place of a template's.
  return Value::Map{
      {"snapshotID", record.id},
      {"names", record.template_name.empty() ? Value::List() : Value::List{record.template_name}}};
}

}  // namespace

Expected<bool> Control::wants_memory(const Call& call) const {
  std::optional<bool> asked;
  CLOCHE_TRY(read_field(call.body, "memory", asked));
  const Record record = call.sandbox->record();
  if (record.paused) {
    return HostedComputer::is_paused(record);
  }
  return settings_.saves_memory(record.tier, asked);
}

Expected<void> Control::check_name(const std::string& name) const {
  if (name.size() > kLongestName || !is_made_of(name, "-_./:")) {
    return refusal(ErrorKind::kInvalid, "name: use up to ", kLongestName,
                   " letters, digits and -_./:");
  }
  if (settings_.find_template(name, offer_)) {
    return refusal(ErrorKind::kConflict, "name: ", quote(name),
                   " is one of the server's templates");
  }
  return {};
}

Control::Answer Control::fork(const Call& call) {
  std::uint32_t count = 1;
  CLOCHE_TRY(read_field(call.body, "count", count));
  if (count == 0 || count > kMostForks) {
    return refusal(ErrorKind::kInvalid, "count: it must be from 1 to ", kMostForks);
  }
  Record record = call.sandbox->record();
  put_key_in_id(record);
  record.timeout = CLOCHE_TAKE(read_timeout(call.body, caps_));
  const Content content = CLOCHE_TAKE(call.sandbox->capture(CLOCHE_TAKE(wants_memory(call))));
  Value::List outcomes;
  while (outcomes.size() < count) {
    const auto twin = computers_.create(record, &content);
    outcomes.emplace_back(
        twin ? Value::Map{{"sandbox", detail_of((*twin)->record(), settings_.domain)}}
             : Value::Map{{"error", http::error_object(http::status_of(twin.error()),
                                                       twin.error().message)}});
  }
  return http::json_response(201, std::move(outcomes));
}

Control::Answer Control::take_snapshot(const Call& call) {
  std::string name;
  CLOCHE_TRY(read_field(call.body, "name", name));
  const std::string id =
      name.empty() ? cat("snapshot-", random_hex(10)) : without_default_tag(name);
  CLOCHE_TRY(check_name(id));
  Record record = call.sandbox->record().for_snapshot();
  record.id = id;
  record.template_name = name.empty() ? "" : id;
  record.has_memory = CLOCHE_TAKE(wants_memory(call));
  const Content content = CLOCHE_TAKE(call.sandbox->capture(record.has_memory));
  CLOCHE_TRY(computers_.add_snapshot(record, content.bytes));
  return http::json_response(201, describe_snapshot(record));
}

Control::Answer Control::list_snapshots(const Call& call) {
  const Listing listing = CLOCHE_TAKE(Listing::read(call.request));
  std::vector<Record> records = computers_.snapshots();
  std::erase_if(records,
                [&](const Record& record) { return is_built(record) || !listing.wants(record); });
  return listing.page(records, describe_snapshot);
}

Control::Answer Control::delete_snapshot(const Call& call) {
  if (settings_.find_template(call.name, offer_)) {
    return refusal(ErrorKind::kDenied, "the template ", quote(call.name), " is the operator's");
  }
  bool removed = CLOCHE_TAKE(computers_.remove_snapshot(without_default_tag(call.name)));
  for (const Record& tagged : builds_.tagged(call.name)) {
    removed = CLOCHE_TAKE(computers_.remove_snapshot(tagged.id)) || removed;
  }
  if (!removed) {
    return refusal(ErrorKind::kNotFound, "the snapshot ", quote(call.name), " was not found");
  }
  return HttpResponse{.status = 204};
}

Control::Answer Control::find_alias(const Call& call) {
  const std::optional<Template> found = settings_.find_template(call.name, offer_);
  if (found ? !Record{.tier = found->tier, .image = found->image}.within(offer_)
            : !computers_.find_snapshot(without_default_tag(call.name)) &&
                  builds_.tagged(call.name).empty()) {
    return refusal(ErrorKind::kNotFound, "the template ", quote(call.name), " was not found");
  }
  return http::json_response(200, Value::Map{{"templateID", call.name}, {"public", false}});
}

}  // namespace cloche::e2b
