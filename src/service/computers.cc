#include "service/computers.h"

namespace cloche::service {

Computers::Computers(const Offer& offer, Registry& registry, Storage& storage,
                     ContentBudget& content_budget, Doors doors)
    : offer_(offer),
      registry_(registry),
      storage_(storage),
      doors_(std::move(doors)),
      content_budget_(content_budget) {
  for (Storage::Item& item : storage_.take_found()) {
    if (item.record.paused) {
      std::ignore = registry_.add(HostedComputer::adopt(*this, std::move(item)));
    } else {
      const std::pair place(item.record.door, item.record.id);
      snapshots_[place] = std::move(item);
    }
  }
}

Expected<Options> Computers::options_for(const Record& record) const {
  const auto door = doors_.find(record.door);
  if (door == doors_.end()) {
    return fail("this release has no door ", quote(record.door));
  }
  Record asked = record;
  asked.env = door->second.variables(record);
  overlay(asked.env, record.env);
  Options options = CLOCHE_TAKE(asked.within(offer_));
  options.timeout = registry_.caps().cell_timeout;
  return options;
}

Expected<std::shared_ptr<HostedComputer>> Computers::create(Record record, const Content* content) {
  CLOCHE_TRY(registry_.check_open());
  auto sandbox = CLOCHE_TAKE(HostedComputer::start(*this, std::move(record), content));
  if (const Expected<void> added = registry_.add(sandbox); !added) {
    std::ignore = sandbox->end("stopping");
    return added.error();
  }
  return sandbox;
}

Expected<std::shared_ptr<HostedComputer>> Computers::find(std::string_view id,
                                                          std::string_view door) const {
  if (auto found = registry_.find<HostedComputer>(id); found && found->is_of(door)) {
    return found;
  }
  return refusal(ErrorKind::kNotFound, "the sandbox ", quote(id), " was not found");
}

std::vector<std::shared_ptr<HostedComputer>> Computers::all_of(std::string_view door) const {
  std::vector<std::shared_ptr<HostedComputer>> own = all();
  std::erase_if(own, [&](const auto& sandbox) { return !sandbox->is_of(door); });
  return own;
}

Expected<void> Computers::add_snapshot(const Record& record, std::string_view content) {
  const std::optional<Storage::Item> old = find_snapshot(record.id, record.door);
  Storage::Item item{CLOCHE_TAKE(storage_.put(record, content, old ? old->key : "")), record};
  {
    const std::lock_guard lock(mutex_);
    std::swap(snapshots_[{record.door, record.id}], item);
  }
  if (!item.key.empty()) {
    std::ignore = storage_.remove(item.key);
  }
  return {};
}

std::optional<Storage::Item> Computers::find_snapshot(const std::string& id,
                                                      std::string_view door) const {
  const std::lock_guard lock(mutex_);
  const auto found = snapshots_.find({std::string(door), id});
  return found != snapshots_.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<Record> Computers::snapshots(std::string_view door) const {
  std::vector<Record> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [place, item] : snapshots_) {
    if (place.first == door) {
      all.push_back(item.record);
    }
  }
  return all;
}

Expected<bool> Computers::remove_snapshot(const std::string& id, std::string_view door) {
  std::unique_lock lock(mutex_);
  const auto removed = snapshots_.extract({std::string(door), id});
  lock.unlock();
  if (removed) {
    CLOCHE_TRY(storage_.remove(removed.mapped().key));
  }
  return !removed.empty();
}

}  // namespace cloche::service
