#include "doors/serve/instance.h"

#include "doors/serve/log.h"

namespace cloche::serve {
namespace {

/// Most causes, such as a host without KVM, are not cured by another try.
Error cannot_start(Tier tier, const Error& cause) {
  return refusal(status_of(cause) == 500 ? 501 : status_of(cause), "cannot start a sandbox in the ",
                 name_of(tier), " tier: ", cause.message);
}

Expected<std::shared_ptr<Computer>> computer_for(const Options& options, std::string_view content) {
  auto computer = content.empty() ? Computer::start(options) : Computer::restore(content, options);
  if (!computer) {
    return cannot_start(options.tier, computer.error());
  }
  return computer;
}

Expected<std::string> files_of(const Options& options, std::string_view content) {
  const std::shared_ptr<Computer> computer = CLOCHE_TAKE(computer_for(options, content));
  Expected<std::string> files = computer->snapshot(false);
  computer->close();
  return files;
}

}  // namespace

Expected<std::shared_ptr<Instance>> Instance::start(Commons commons, Record record,
                                                    std::string_view content) {
  record.make_distinct();
  auto instance = std::make_shared<Instance>(commons, Shelf::Item{{}, record});
  CLOCHE_TRY(instance->boot(record, content, {.timeout = record.timeout}));
  log("started", {{"sandbox", record.id}, {"tier", name_of(record.tier)}});
  return instance;
}

Record Instance::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

bool Instance::has_ended() const {
  const std::lock_guard lock(mutex_);
  return ended_;
}

Error Instance::gone() const { return refusal(404, "the sandbox ", record_.id, " was not found"); }

Error Instance::is_paused(const Record& record) {
  return refusal(409, "the sandbox ", record.id, " is paused; connect to it to resume it");
}

Expected<std::string> Instance::save(Computer& computer, bool memory) const {
  Expected<std::string> content = computer.snapshot(memory);
  if (!content && !computer.is_running()) {
    return refusal(404, gone().message, ": it ended while it was saved: ", content.error().message);
  }
  return content;
}

Expected<Instance::Running> Instance::running() const {
  const std::lock_guard lock(mutex_);
  if (ended_) {
    return gone();
  }
  if (record_.paused) {
    return is_paused(record_);
  }
  return running_;
}

Expected<void> Instance::boot(Record record, std::string_view content, const Resumption& how) {
  const Options options = CLOCHE_TAKE(commons_.policy.options_for(record));
  Running next{running_.reservation};
  if (!next.reservation) {
    next.reservation = CLOCHE_TAKE(commons_.capacity.reserve(options));
  }
  next.computer = CLOCHE_TAKE(computer_for(options, content));
  next.inside = e2b::Inside::create({record.id, next.computer, record.env});
  record.memory = *options.memory;
  record.disk = *options.disk;
  record.image = options.image;
  record.paused = false;
  record.ends = now() + Moment{how.timeout} * 1000;
  {
    const std::lock_guard lock(mutex_);
    record_ = std::move(record);
    std::swap(running_, next);
    closed_to_visits_ = false;
    last_active_ = last_sampled_ = Clock::now();
    cpu_at_last_sample_ = {};
  }
  if (next.computer) {
    next.computer->close();
  }
  return {};
}

Expected<void> Instance::resume(const Resumption& how) {
  Record record = record_;
  std::string content = CLOCHE_TAKE(commons_.shelf.content(key_));
  if (record.has_memory && !how.memory) {
    const Options options = CLOCHE_TAKE(commons_.policy.options_for(record));
    const auto reservation = CLOCHE_TAKE(commons_.capacity.reserve(options));
    content = CLOCHE_TAKE(files_of(options, content));
  }
  record.memory = how.memory_limit.value_or(record.memory);
  CLOCHE_TRY(boot(std::move(record), content, how));
  commons_.shelf.remove(std::exchange(key_, {}));
  log("resumed", {{"sandbox", record_.id}});
  return {};
}

Expected<bool> Instance::connect(const Resumption& how) {
  std::unique_lock turn(turn_);
  if (has_ended()) {
    return gone();
  }
  const bool starts_afresh = record_.paused && !(record_.has_memory && how.memory);
  if (how.memory_limit.value_or(record_.memory) != record_.memory && !starts_afresh) {
    return refusal(400, "memoryMB can change only when a paused sandbox resumes without memory");
  }
  if (record_.paused) {
    CLOCHE_TRY(resume(how));
    return true;
  }
  turn.unlock();
  CLOCHE_TRY(set_timeout(how.timeout, false));
  return false;
}

Expected<std::shared_ptr<e2b::Inside>> Instance::enter() {
  std::unique_lock lock(mutex_);
  if (closed_to_visits_ || record_.paused) {
    lock.unlock();
    const std::lock_guard turn(turn_);
    if (!has_ended() && record_.paused && record_.auto_resume) {
      // A short timeout would pause it again under the request that woke it.
      constexpr std::uint32_t kLeastTimeout = 300;
      const auto most = commons_.policy.max_timeout / std::chrono::seconds(1);
      CLOCHE_TRY(resume(
          {.timeout = std::max(record_.timeout, std::min<std::uint32_t>(kLeastTimeout, most))}));
    }
    lock.lock();
  }
  if (ended_ || record_.paused || !running_.computer->is_running()) {
    return refusal(502, gone().message, !ended_ && record_.paused ? " running: it is paused" : "");
  }
  ++visits_;
  return std::shared_ptr<e2b::Inside>(
      running_.inside.get(), [self = shared_from_this(), kept = running_.inside](e2b::Inside*) {
        const std::lock_guard leaving(self->mutex_);
        --self->visits_;
        self->last_active_ = Clock::now();
      });
}

Expected<void> Instance::set_timeout(std::uint32_t seconds, bool may_shorten) {
  const std::lock_guard turn(turn_);
  CLOCHE_TRY(running());
  const std::lock_guard lock(mutex_);
  record_.ends = std::max(now() + Moment{seconds} * 1000, may_shorten ? 0 : record_.ends);
  last_active_ = Clock::now();
  return {};
}

Expected<void> Instance::amend(const Record& record) {
  if (has_ended()) {
    return gone();
  }
  if (record.paused) {
    CLOCHE_TRY(commons_.shelf.update(key_, record));
  }
  const std::lock_guard lock(mutex_);
  record_ = record;
  return {};
}

Expected<void> Instance::set_retention(std::optional<std::uint32_t> seconds) {
  const std::lock_guard turn(turn_);
  Record record = record_;
  record.paused_retention = seconds;
  return amend(record);
}

Expected<void> Instance::set_network(NetworkWish network) {
  const std::lock_guard turn(turn_);
  Record record = record_;
  network.public_ports = record.network.public_ports;
  record.network = std::move(network);
  const Options options = CLOCHE_TAKE(commons_.policy.options_for(record));
  const auto current = running();
  if (!current || current->computer->options().allow_hosts == options.allow_hosts) {
    return amend(record);
  }
  if (!commons_.policy.saves_memory(record.tier, true)) {
    return refusal(501, "the ", name_of(record.tier), " tier cannot change the network of a ",
                   "running sandbox; pause it first, or set `network` when you create it");
  }
  // A computer's network is fixed, so a copy of it takes its place.
  close_to_visits(true);
  const auto content = save(*current->computer, true);
  const Expected<void> moved = content ? boot(record, *content, {.timeout = record.timeout})
                                       : Expected<void>(content.error());
  const std::lock_guard lock(mutex_);
  closed_to_visits_ = false;
  record_.ends = record.ends;
  return moved;
}

void Instance::close_to_visits(bool closed) {
  const std::lock_guard lock(mutex_);
  closed_to_visits_ = closed;
}

Expected<void> Instance::shelve(bool memory) {
  const Running current = CLOCHE_TAKE(running());
  Record record = record_;
  record.paused = true;
  record.has_memory = memory;
  record.ends = now();
  close_to_visits(true);
  const auto content = save(*current.computer, memory);
  const auto key = content ? commons_.shelf.put(record, *content) : content;
  if (key) {
    current.computer->close();
    const std::lock_guard lock(mutex_);
    record_ = record;
    key_ = *key;
    running_ = {};
  }
  close_to_visits(false);
  CLOCHE_TRY(key);
  log("paused", {{"sandbox", record.id}, {"memory", memory}, {"bytes", content->size()}});
  return {};
}

Expected<void> Instance::pause(bool memory) {
  const std::lock_guard turn(turn_);
  return shelve(memory);
}

Expected<std::string> Instance::capture(bool memory) {
  const std::lock_guard turn(turn_);
  return save(*CLOCHE_TAKE(running()).computer, memory);
}

void Instance::end(std::string_view reason) {
  // A guest that holds up a snapshot must not hold up its own end.
  if (const auto current = running()) {
    close_to_visits(true);
    current->computer->close();
  }
  const std::lock_guard turn(turn_);
  discard(reason);
}

void Instance::discard(std::string_view reason) {
  std::unique_lock lock(mutex_);
  if (ended_) {
    return;
  }
  const Running last = running_;
  lock.unlock();
  if (last.computer) {
    last.computer->close();
  } else {
    commons_.shelf.remove(key_);
  }
  log("ended", {{"sandbox", record_.id}, {"reason", reason}});
  lock.lock();
  ended_ = true;
  running_ = {};
}

}  // namespace cloche::serve
