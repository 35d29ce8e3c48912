#include "doors/e2b/builds.h"

#include <algorithm>

#include "base/contained.h"
#include "doors/e2b/builder.h"

namespace cloche::e2b {
namespace {

constexpr std::size_t kMostBuilds = 128;
/// The SDKs wait no longer for a new sandbox.
constexpr std::chrono::minutes kTimeToStart{1};

}  // namespace

Expected<void> start_as_built(HostedComputer& sandbox, const Record& origin) {
  if (origin.note(kStartNote).empty()) {
    return {};
  }
  const auto inside = std::static_pointer_cast<SandboxRoutes>(CLOCHE_TAKE(sandbox.enter()));
  Record state = sandbox.record();
  BuildLog unread;
  return Workshop(inside->computer(), state, unread)
      .start_service(origin.note(kStartNote), origin.note(kReadyNote), kTimeToStart);
}

Expected<void> publish(Computers& computers, Record record, const std::vector<std::string>& ids,
                       std::string_view content) {
  for (const std::string& id : ids) {
    record.id = record.template_name = id;
    record.started = service::distinct_now();
    CLOCHE_TRY(computers.add_snapshot(record, content));
  }
  return {};
}

Builds::Builds(const Settings& settings, const Offer& offer, const service::Caps& caps,
               Computers& computers)
    : settings_(settings),
      offer_(offer),
      caps_(caps),
      computers_(computers),
      steps_(computers, "e2b-steps", Recipe::kMostSteps, caps.max_stored / 4),
      uploads_(computers, "e2b-uploads", Recipe::kMostSteps, caps.max_stored / 8) {}

Expected<std::string> Builds::request(Order order) {
  const std::lock_guard lock(mutex_);
  if (builds_.size() == kMostBuilds) {
    const auto spent = std::ranges::find_if(
        builds_, [](const Build& build) { return !build.work.valid() || build.log->has_ended(); });
    if (spent == builds_.end()) {
      return refusal(ErrorKind::kBusy, kMostBuilds, " builds are running; try again later");
    }
    builds_.erase(spent);
  }
  builds_.push_back({std::move(order)});
  return builds_.back().order.build_id;
}

Expected<Builds::Build*> Builds::entry_of(std::string_view id) {
  for (Build& build : builds_) {
    if (build.order.build_id == id) {
      return &build;
    }
  }
  return refusal(ErrorKind::kNotFound, "the build ", quote(id), " was not found");
}

Expected<void> Builds::start(std::string_view id, Recipe recipe) {
  const std::lock_guard lock(mutex_);
  Build& build = *CLOCHE_TAKE(entry_of(id));
  if (build.work.valid()) {
    return refusal(ErrorKind::kConflict, "the build ", id, " has been started already");
  }
  build.work = std::async(std::launch::async, [this, &build, recipe = std::move(recipe)] {
    build.log->end(
        contained([&] { return Builder(*this, build.order, recipe, *build.log).run(); }));
  });
  return {};
}

Expected<std::shared_ptr<const BuildLog>> Builds::find(std::string_view id) {
  const std::lock_guard lock(mutex_);
  return std::shared_ptr<const BuildLog>(CLOCHE_TAKE(entry_of(id))->log);
}

bool Builds::has_any() {
  if (const std::lock_guard lock(mutex_); !builds_.empty()) {
    return true;
  }
  return std::ranges::any_of(computers_.snapshots(), is_built);
}

std::vector<Record> Builds::tagged(std::string_view name) const {
  std::vector<Record> records = computers_.snapshots();
  std::erase_if(records, [&](const Record& record) {
    return !is_built(record) || record.id.substr(0, record.id.find(':')) != name;
  });
  return records;
}

}  // namespace cloche::e2b
