#include "doors/serve/fleet.h"

#include "base/background.h"

namespace cloche::serve {

Fleet::Fleet(Commons commons) : commons_(commons) {
  for (Shelf::Item& item : commons_.shelf.take_found()) {
    const std::string id = item.record.id;
    if (item.record.paused) {
      instances_[id] = std::make_shared<Instance>(commons_, std::move(item));
      continue;
    }
    // A server that was killed as it replaced a snapshot has left both.
    const auto [kept, is_new] = snapshots_.try_emplace(id, item);
    if (!is_new) {
      if (kept->second.record.started < item.record.started) {
        std::swap(kept->second, item);
      }
      commons_.shelf.remove(item.key);
    }
  }
}

Expected<std::shared_ptr<Instance>> Fleet::create(Record record, std::string_view content) {
  const Error stopping = refusal(503, "the server is stopping");
  std::unique_lock lock(mutex_);
  if (closed_) {
    return stopping;
  }
  lock.unlock();
  auto instance = CLOCHE_TAKE(Instance::start(commons_, std::move(record), content));
  lock.lock();
  if (closed_) {
    lock.unlock();
    instance->end("stopping");
    return stopping;
  }
  return instances_[instance->record().id] = instance;
}

Expected<std::shared_ptr<Instance>> Fleet::find(std::string_view id) const {
  const std::lock_guard lock(mutex_);
  const auto found = instances_.find(id);
  if (found == instances_.end() || found->second->has_ended()) {
    return refusal(404, "the sandbox ", quote(id), " was not found");
  }
  return found->second;
}

std::vector<std::shared_ptr<Instance>> Fleet::instances() const {
  std::vector<std::shared_ptr<Instance>> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, instance] : instances_) {
    if (!instance->has_ended()) {
      all.push_back(instance);
    }
  }
  return all;
}

Expected<void> Fleet::add_snapshot(const Record& record, std::string_view content) {
  Shelf::Item item{CLOCHE_TAKE(commons_.shelf.put(record, content)), record};
  {
    const std::lock_guard lock(mutex_);
    std::swap(snapshots_[record.id], item);
  }
  if (!item.key.empty()) {
    commons_.shelf.remove(item.key);
  }
  return {};
}

std::optional<Shelf::Item> Fleet::find_snapshot(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = snapshots_.find(id);
  return found != snapshots_.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<Record> Fleet::snapshots() const {
  std::vector<Record> all;
  const std::lock_guard lock(mutex_);
  all.reserve(snapshots_.size());
  for (const auto& [id, item] : snapshots_) {
    all.push_back(item.record);
  }
  return all;
}

bool Fleet::remove_snapshot(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto removed = snapshots_.extract(id);
  lock.unlock();
  if (removed) {
    commons_.shelf.remove(removed.mapped().key);
  }
  return !removed.empty();
}

bool Fleet::in_background(const std::shared_ptr<Instance>& instance, void (Instance::*work)()) {
  const auto started = run_in_background([this, instance, work] {
    ((*instance).*work)();
    const std::lock_guard lock(mutex_);
    busy_.erase(busy_.find(instance.get()));
    work_ended_.notify_all();
  });
  if (started) {
    busy_.insert(instance.get());
  }
  return static_cast<bool>(started);
}

void Fleet::tend() {
  const std::lock_guard lock(mutex_);
  std::erase_if(instances_, [](const auto& entry) { return entry.second->has_ended(); });
  for (const auto& [id, instance] : instances_) {
    // A second thread can end a sandbox whose guest keeps the first waiting for a sample.
    const std::size_t threads = busy_.count(instance.get());
    if (threads == 0 ? instance->needs_tending() : threads == 1 && instance->is_overdue()) {
      in_background(instance, &Instance::tend);
    }
  }
}

void Fleet::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  for (const auto& [id, instance] : std::exchange(instances_, {})) {
    const bool paused = instance->peek([](const Record& record) { return record.paused; });
    if (paused || !in_background(instance, &Instance::retire)) {
      lock.unlock();
      instance->retire();
      lock.lock();
    }
  }
  work_ended_.wait(lock, [&] { return busy_.empty(); });
}

}  // namespace cloche::serve
