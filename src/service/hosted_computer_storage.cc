// What becomes of a sandbox's stored copy.
#include <tuple>

#include "base/contained.h"
#include "service/computers.h"
#include "service/hosted_computer.h"
#include "service/log.h"
#include "session/computer/saved_computer.h"

namespace cloche::service {

Expected<Content> HostedComputer::stored_content() const {
  if (!record_.disposable) {
    Content content = CLOCHE_TAKE(computers_.content_of(*stored_));
    if (content.bytes == computer::kNothingSaved) {
      content.bytes.clear();
    }
    return content;
  }
  if (record_.template_name.empty()) {
    return Content{};
  }
  const auto origin = computers_.find_snapshot(record_.template_name, record_.door);
  if (!origin) {
    return refusal(ErrorKind::kConflict, "the snapshot that the sandbox ", record_.id,
                   " starts from has been deleted");
  }
  return computers_.content_of(*origin);
}

Expected<void> HostedComputer::store(bool memory) {
  const Running current = CLOCHE_TAKE(running());
  Record record = record_;
  record.paused = true;
  record.has_memory = memory;
  record.ends = now();
  record.recovered.reset();
  std::optional<Storage::Item> other = Storage::Item{{}, record};
  close_to_requests(true);
  const Expected<std::size_t> size = contained([&]() -> Expected<std::size_t> {
    const Content content = record.disposable ? Content{{}, cat(computer::kNothingSaved)}
                                              : CLOCHE_TAKE(save(*current.computer, memory));
    other->record.quota_used = quota_used_by(*current.computer);
    other->key = CLOCHE_TAKE(
        computers_.storage_.put(other->record, content.bytes, stored_ ? stored_->key : ""));
    std::swap(stored_, other);
    is_behind_ = false;
    // Within the share, so that what the computer holds is free before the next save begins.
    if (!memory) {
      current.computer->close();
    } else if (Computer::Thaw thaw = current.computer->suspend()) {
      frozen_ = computers_.registry_.capacity().spare(
          std::make_shared<Frozen>(Frozen{current.reservation, std::move(thaw)}));
    }
    // A machine runs on while its copy is written.
    stored_->record.quota_used = quota_used_by(*current.computer);
    return content.bytes.size();
  });
  if (size) {
    const std::lock_guard lock(mutex_);
    record_ = std::move(record);
    running_ = {};
  }
  close_to_requests(false);
  CLOCHE_TRY(size);
  if (other) {
    std::ignore = computers_.storage_.remove(other->key);
  }
  log("paused", {{"sandbox", record_.id}, {"memory", memory}, {"bytes", *size}});
  return {};
}

Expected<void> HostedComputer::amend_stored(const Record& record) {
  if (stored_) {
    // The rest describes the stored content, and stays with it.
    Record amended = stored_->record;
    amended.name = record.name;
    amended.env = record.env;
    amended.directory = record.directory;
    amended.idle_timeout = record.idle_timeout;
    amended.network = record.network;
    amended.paused_retention = record.paused_retention;
    CLOCHE_TRY(computers_.storage_.update(stored_->key, amended));
    stored_->record = std::move(amended);
  }
  return {};
}

void HostedComputer::try_to_store_record() {
  if (const auto updated = computers_.storage_.update(stored_->key, stored_->record); !updated) {
    log("fault", {{"sandbox", record_.id}, {"error", updated.error().message}});
  }
}

void HostedComputer::pause_unasked(std::string_view reason) {
  const bool memory =
      record_.notes.contains(kAsideNote) ||
      (record_.auto_pause ? record_.auto_pause_memory.value_or(true) : stored_->record.has_memory);
  Expected<void> paused = contained([&] { return store(memory); });
  if (paused || record_.paused || is_to_end_) {
    return;
  }
  log("pause_failed", {{"sandbox", record_.id}, {"error", paused.error().message}});
  // No client is there to be told, and to keep the files is better than to lose all.
  if (memory && contained([&] { return store(false); })) {
    lose(paused.error(), "files");
  } else {
    const char* stored = keeps_progress_ && !is_behind_ ? "last call" : "last pause";
    lose(paused.error(), stored_ ? stored : "nothing");
    fall_back(reason);
  }
}

void HostedComputer::put_aside() {
  {
    const std::lock_guard lock(mutex_);
    record_.notes[kAsideNote] = cat(record_.ends);
  }
  pause_unasked("stopping");
}

Expected<void> HostedComputer::take_up() {
  const auto ends = parse_whole<Moment>(record_.note(kAsideNote));
  if (!ends || !record_.paused || has_ended()) {
    return {};
  }
  if (const Moment present = now(); present < *ends) {
    return resume({.timeout = static_cast<std::uint32_t>((*ends - present + 999) / 1000)});
  }
  if (!record_.auto_pause) {
    return discard("timeout");
  }
  stored_->record.notes.erase(kAsideNote);
  try_to_store_record();
  const std::lock_guard lock(mutex_);
  record_.notes.erase(kAsideNote);
  return {};
}

void HostedComputer::lose(const Error& cause, std::string_view kept) {
  ++computers_.registry_.losses();
  log("lost", {{"sandbox", record_.id}, {"kept", kept}, {"error", cause.message}});
}

void HostedComputer::fall_back(std::string_view reason) {
  if (!stored_) {
    std::ignore = discard(reason);
    return;
  }
  if (running_.computer) {
    running_.computer->close();
    stored_->record.quota_used = quota_used_by(*running_.computer);
  }
  stored_->record.resumed = false;
  // What it goes on with is the stored copy, whatever that lacks.
  is_behind_ = false;
  // Its retention counts from now, or one that has run for long would be deleted at once.
  stored_->record.recovered = stored_->record.ends = now();
  Record record = stored_->record;
  {
    const std::lock_guard lock(mutex_);
    record_ = std::move(record);
    running_ = {};
  }
  try_to_store_record();
  log("recovered", {{"sandbox", record_.id}, {"reason", reason}});
}

Expected<void> HostedComputer::discard(std::string_view reason) {
  if (has_ended()) {
    return {};
  }
  if (running_.computer) {
    running_.computer->close();
  }
  frozen_.reset();
  Expected<void> removed = stored_ ? computers_.storage_.remove(stored_->key) : Expected<void>();
  log("ended", {{"sandbox", record_.id}, {"reason", reason}});
  const std::lock_guard lock(mutex_);
  ended_ = true;
  running_ = {};
  return removed;
}

}  // namespace cloche::service
