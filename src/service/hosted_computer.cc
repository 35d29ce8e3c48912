#include "service/hosted_computer.h"

#include "base/contained.h"
#include "http/status.h"
#include "policy/grants.h"
#include "policy/traits.h"
#include "service/computers.h"
#include "service/log.h"

namespace cloche::service {
namespace {

/// Most causes, such as a host without KVM, are not cured by another try.
Error cannot_start(Tier tier, const Error& cause) {
  const ErrorKind kind = http::kind_of(cause);
  return refusal(kind == ErrorKind::kOther ? ErrorKind::kUnsupported : kind,
                 "cannot start a sandbox in the ", name_of(tier), " tier: ", cause.message);
}

Expected<std::shared_ptr<Computer>> computer_for(const Options& options, const Content* content) {
  auto computer = contained([&] {
    return content != nullptr ? Computer::recover(content->bytes, content->progress, options)
                              : Computer::start(options);
  });
  if (!computer) {
    return cannot_start(options.tier, computer.error());
  }
  return computer;
}

}  // namespace

Expected<std::shared_ptr<HostedComputer>> HostedComputer::start(Computers& computers, Record record,
                                                                const Content* content) {
  record.make_distinct();
  auto instance = std::make_shared<HostedComputer>(computers, record);
  CLOCHE_TRY(instance->boot(record, content, {.timeout = record.timeout}));
  instance->start_keeping(content);
  log("started", {{"sandbox", record.id}, {"tier", name_of(record.tier)}});
  return instance;
}

std::shared_ptr<HostedComputer> HostedComputer::adopt(Computers& computers, Storage::Item item) {
  auto instance = std::make_shared<HostedComputer>(computers, item.record);
  instance->stored_ = std::move(item);
  instance->is_to_be_taken_up_ = instance->record_.notes.contains(kAsideNote);
  if (instance->record_.resumed) {
    instance->fall_back("restart");
  }
  return instance;
}

Record HostedComputer::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

std::uint64_t HostedComputer::quota_used_by(const Computer& computer) {
  return computer.options().grants->quota()->used();
}

Error HostedComputer::gone() const {
  return refusal(ErrorKind::kNotFound, "the sandbox ", record_.id, " was not found");
}

Error HostedComputer::is_paused(const Record& record) {
  return refusal(ErrorKind::kConflict, "the sandbox ", record.id,
                 " is paused; connect to it to resume it");
}

Expected<Content> HostedComputer::save(Computer& computer, bool memory) const {
  Content content;
  const auto make_room = [&](std::uint64_t bytes) {
    content.share = computers_.content_budget_.take(bytes, [&] { return !computer.is_running(); });
  };
  auto bytes = contained([&] { return computer.snapshot(memory, make_room); });
  if (!bytes && !computer.is_running()) {
    return refusal(ErrorKind::kNotFound, gone().message,
                   ": it ended while it was saved: ", bytes.error().message);
  }
  content.bytes = CLOCHE_TAKE(bytes);
  return content;
}

Expected<HostedComputer::Running> HostedComputer::running() const {
  const std::lock_guard lock(mutex_);
  if (ended_) {
    return gone();
  }
  if (record_.paused) {
    return is_paused(record_);
  }
  return running_;
}

Expected<std::shared_ptr<Computer>> HostedComputer::computer() const {
  return CLOCHE_TAKE(running()).computer;
}

Expected<void> HostedComputer::boot(Record record, const Content* content, const Resumption& how) {
  Options options = CLOCHE_TAKE(computers_.options_for(record));
  // A sandbox has one quota, however many computers it goes through.
  if (running_.computer) {
    options.grants = running_.computer->options().grants;
  } else {
    CLOCHE_TRY(Grants::claim(options, record.quota_used));
  }
  Running next{running_.reservation};
  if (!next.reservation) {
    next.reservation = CLOCHE_TAKE(computers_.registry_.capacity().reserve(options));
  }
  next.computer = CLOCHE_TAKE(computer_for(options, content));
  run_as(std::move(record), std::move(next), how);
  return {};
}

bool HostedComputer::thaw(const Resumption& how) {
  const auto spare = std::exchange(frozen_, nullptr);
  const auto frozen = std::static_pointer_cast<Frozen>(spare ? spare->take() : nullptr);
  const auto computer = frozen && how.memory ? contained(frozen->thaw) : Error{};
  if (computer) {
    run_as(record_, {frozen->reservation, *computer}, how);
  }
  return static_cast<bool>(computer);
}

void HostedComputer::run_as(Record record, Running next, const Resumption& how) {
  const Options& options = next.computer->options();
  next.attachment = computers_.doors_.at(record.door).attach(record, next.computer);
  watch_progress(record, next.computer);
  record.memory = *options.memory;
  record.disk = *options.disk;
  record.image = options.image;
  record.paused = false;
  record.notes.erase(kAsideNote);
  record.ends = now() + Moment{how.timeout} * 1000;
  {
    const std::lock_guard lock(mutex_);
    record_ = std::move(record);
    std::swap(running_, next);
    closed_to_requests_ = false;
    last_active_ = last_sampled_ = Clock::now();
    cpu_at_last_sample_ = {};
  }
  if (next.computer) {
    next.computer->close();
  }
}

Expected<void> HostedComputer::keep_files_alone(Content& content) {
  Options options = CLOCHE_TAKE(computers_.options_for(record_));
  const auto reservation = CLOCHE_TAKE(computers_.registry_.capacity().reserve(options));
  CLOCHE_TRY(Grants::claim(options, stored_->record.quota_used));
  const std::shared_ptr<Computer> computer = CLOCHE_TAKE(computer_for(options, &content));
  Expected<std::string> files = computer->snapshot(false);
  computer->close();
  // A machine's processes have run meanwhile.
  stored_->record.quota_used = quota_used_by(*computer);
  content.bytes = CLOCHE_TAKE(files);
  content.progress.clear();
  return {};
}

Expected<void> HostedComputer::resume(const Resumption& how) {
  if (!thaw(how)) {
    Content content = CLOCHE_TAKE(stored_content());
    if (record_.has_memory && !how.memory) {
      CLOCHE_TRY(keep_files_alone(content));
    }
    Record record = record_;
    record.quota_used = stored_->record.quota_used;
    record.memory = how.memory_limit.value_or(record.memory);
    CLOCHE_TRY(boot(std::move(record), &content, how));
  }
  stored_->record.resumed = true;
  // After a kill, it must not go on from this copy without its client's knowing.
  stored_->record.notes.erase(kAsideNote);
  try_to_store_record();
  log("resumed", {{"sandbox", record_.id}});
  return {};
}

Expected<bool> HostedComputer::connect(const Resumption& how) {
  // One turn for both: a pause between the look and the new timeout would make this fail.
  const std::lock_guard turn(turn_);
  if (has_ended()) {
    return gone();
  }
  const bool starts_afresh = record_.paused && !(record_.has_memory && how.memory);
  if (how.memory_limit.value_or(record_.memory) != record_.memory && !starts_afresh) {
    return refusal(ErrorKind::kInvalid,
                   "the memory limit can change only when a paused sandbox resumes without memory");
  }
  if (record_.paused) {
    CLOCHE_TRY(resume(how));
    return true;
  }
  CLOCHE_TRY(move_end(how.timeout, false));
  return false;
}

Expected<std::shared_ptr<Attachment>> HostedComputer::enter() {
  std::unique_lock lock(mutex_);
  if (closed_to_requests_ || record_.paused) {
    lock.unlock();
    const std::lock_guard turn(turn_);
    CLOCHE_TRY(take_up());
    if (!has_ended() && record_.paused && record_.auto_resume) {
      // A short timeout would pause it again under the request that woke it.
      constexpr std::uint32_t kLeastTimeout = 300;
      const auto most = computers_.registry_.caps().max_timeout / std::chrono::seconds(1);
      CLOCHE_TRY(resume(
          {.timeout = std::max(record_.timeout, std::min<std::uint32_t>(kLeastTimeout, most))}));
    }
    lock.lock();
  }
  if (ended_ || record_.paused || !running_.computer->is_running()) {
    return refusal(ErrorKind::kUnreachable, gone().message,
                   !ended_ && record_.paused ? " running: it is paused" : "");
  }
  // Nothing that may fail follows the use's start, since its end takes the lock that is now held.
  const auto held = std::make_shared<std::pair<std::shared_ptr<Attachment>, Use>>();
  *held = {running_.attachment, begin_use()};
  return std::shared_ptr<Attachment>(held, held->first.get());
}

Expected<void> HostedComputer::set_timeout(std::uint32_t seconds, bool may_shorten) {
  const std::lock_guard turn(turn_);
  CLOCHE_TRY(take_up());
  return move_end(seconds, may_shorten);
}

Expected<void> HostedComputer::move_end(std::uint32_t seconds, bool may_shorten) {
  CLOCHE_TRY(running());
  const std::lock_guard lock(mutex_);
  record_.ends = std::max(now() + Moment{seconds} * 1000, may_shorten ? 0 : record_.ends);
  last_active_ = Clock::now();
  return {};
}

Expected<void> HostedComputer::amend(const Record& record) {
  if (has_ended()) {
    return gone();
  }
  CLOCHE_TRY(amend_stored(record));
  const std::lock_guard lock(mutex_);
  record_ = record;
  return {};
}

Expected<void> HostedComputer::set_retention(std::optional<std::uint32_t> seconds) {
  return revise([&](Record& record) { record.paused_retention = seconds; });
}

Expected<void> HostedComputer::revise(const std::function<void(Record&)>& change) {
  const std::lock_guard turn(turn_);
  Record record = record_;
  change(record);
  if (record.env != record_.env) {
    CLOCHE_TRY(computers_.options_for(record));
  }
  return amend(record);
}

Expected<void> HostedComputer::set_network(NetworkRules network) {
  const std::lock_guard turn(turn_);
  Record record = record_;
  network.public_ports = record.network.public_ports;
  record.network = std::move(network);
  const Options options = CLOCHE_TAKE(computers_.options_for(record));
  // A jail's network is fixed, so a paused one resumes from its stored copy.
  frozen_.reset();
  const auto current = running();
  if (!current || current->computer->options().allow_hosts == options.allow_hosts) {
    return amend(record);
  }
  if (!traits_of(record.tier).saves_memory) {
    return refusal(ErrorKind::kUnsupported, "the ", name_of(record.tier),
                   " tier cannot change the network of a ",
                   "running sandbox; pause it first, or set `network` when you create it");
  }
  // A computer's network is fixed, so a copy of it takes its place.
  CLOCHE_TRY(amend_stored(record));
  close_to_requests(true);
  const Expected<void> moved = contained([&]() -> Expected<void> {
    const Content content = CLOCHE_TAKE(save(*current->computer, true));
    CLOCHE_TRY(boot(record, &content, {.timeout = record.timeout}));
    start_keeping(&content);
    return {};
  });
  const std::lock_guard lock(mutex_);
  closed_to_requests_ = false;
  record_.ends = record.ends;
  return moved;
}

void HostedComputer::close_to_requests(bool closed) {
  const std::lock_guard lock(mutex_);
  closed_to_requests_ = closed;
}

Expected<void> HostedComputer::pause(bool memory) {
  const std::lock_guard turn(turn_);
  CLOCHE_TRY(take_up());
  return store(memory);
}

Expected<Content> HostedComputer::capture(bool memory) {
  const std::lock_guard turn(turn_);
  CLOCHE_TRY(take_up());
  return save(*CLOCHE_TAKE(running()).computer, memory);
}

Expected<void> HostedComputer::end(std::string_view reason) {
  is_to_end_ = true;
  // A guest that holds up a snapshot must not hold up its own end.
  if (const auto current = running()) {
    close_to_requests(true);
    current->computer->close();
  }
  const std::lock_guard turn(turn_);
  return discard(reason);
}

}  // namespace cloche::service
