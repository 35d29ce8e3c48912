// A server's computer through its life: running, paused, running again, and ended.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/spin.h"
#include "service/capacity.h"
#include "service/hosted.h"
#include "service/storage.h"
#include "session/computer/computer.h"

namespace cloche::service {

class Computers;

/// A door's own state for one running computer. A sandbox that resumes gets a new one.
class Attachment {
 public:
  virtual ~Attachment() = default;
};

/// Changes of state take turns. An error is `kNotFound` once the sandbox has ended, and `kConflict`
/// if it is paused and must not be.
///
/// The copy that a pause stores stays until a newer one is stored, or until the client has the
/// sandbox end. A sandbox that ends in any other way goes back to that copy, and is paused.
class HostedComputer final : public Hosted {
 public:
  struct Sample {
    Moment moment = 0;
    double cpu_percent = 0;
    ComputerUsage usage;
  };
  struct Resumption {
    std::uint32_t timeout = 0;
    /// False: a paused sandbox starts afresh, with its files.
    bool memory = true;
    std::optional<std::uint64_t> memory_limit = {};
  };

  /// Starts from a snapshot's `content`, unless that is null.
  static Expected<std::shared_ptr<HostedComputer>> start(Computers& computers, Record record,
                                                         const Content* content);
  /// One that an earlier server has stored. It is paused.
  static std::shared_ptr<HostedComputer> adopt(Computers& computers, Storage::Item item);
  HostedComputer(Computers& computers, Record record)
      : Hosted(record.id), computers_(computers), record_(std::move(record)) {}

  /// The refusal for what only a running sandbox can do.
  static Error is_paused(const Record& record);

  Record record() const;
  /// Runs `look` with the record locked, which spares a copy.
  template <typename Look>
  auto peek(const Look& look) const {
    const std::lock_guard lock(mutex_);
    return look(record_);
  }

  bool is_of(std::string_view door) const {
    return peek([&](const Record& record) { return record.door == door; });
  }

  /// The way in, for one request, during which the sandbox is not idle. It resumes if it may.
  Expected<std::shared_ptr<Attachment>> enter();

  /// Resumes it, or else puts off its end. True if it was paused.
  Expected<bool> connect(const Resumption& how);
  Expected<void> set_timeout(std::uint32_t seconds, bool may_shorten);
  Expected<void> set_retention(std::optional<std::uint32_t> seconds);
  /// `change` may set the name, variables, directory, idle timeout and retention. A computer that
  /// runs keeps the variables that it started with.
  Expected<void> revise(const std::function<void(Record&)>& change);
  Expected<void> set_network(NetworkRules network);
  Expected<void> pause(bool memory);
  /// The content of a snapshot. The sandbox goes on.
  Expected<Content> capture(bool memory);
  /// `reason` is for the log. It ends even if its stored copy cannot be removed.
  Expected<void> end(std::string_view reason);
  /// The recent ones, oldest first.
  std::deque<Sample> samples();
  /// It does not ask the guest.
  std::optional<Sample> latest_sample() const;

  bool needs_tending() const override;
  bool is_overdue() const override;
  bool is_slow_to_retire() const override;
  /// It takes a sample too.
  void tend() override;
  /// What is set to pause, or has a stored copy, pauses. What is paused stays.
  void retire() override;

 private:
  struct Running {
    std::shared_ptr<void> reservation;
    std::shared_ptr<Computer> computer;
    std::shared_ptr<Attachment> attachment;
  };

  /// A paused jail, whose stored copy lacks its processes.
  struct Frozen {
    std::shared_ptr<void> reservation;
    Computer::Thaw thaw;
  };

  static std::uint64_t quota_used_by(const Computer& computer);
  Error gone() const;
  /// Needs `mutex_`. Empty while it is to stay as it is.
  std::string_view reason_to_leave() const;
  void take_sample(Duration unless_within);

  // These need the turn.
  Expected<Running> running() const;
  Expected<Content> save(Computer& computer, bool memory) const;
  Expected<void> boot(Record record, const Content* content, const Resumption& how);
  void run_as(Record record, Running next, const Resumption& how);
  /// False if it has to start from its stored copy.
  bool thaw(const Resumption& how);
  /// Restores `content`, and puts its files alone in its place.
  Expected<void> keep_files_alone(Content& content);
  /// What a paused sandbox resumes from. Its bytes are empty if it starts anew.
  Expected<Content> stored_content() const;
  Expected<void> resume(const Resumption& how);
  Expected<void> move_end(std::uint32_t seconds, bool may_shorten);
  void close_to_requests(bool closed);
  Expected<void> store(bool memory);
  Expected<void> amend(const Record& record);
  /// Gives the stored copy, if there is one, the settings that a client can change in `record`.
  Expected<void> amend_stored(const Record& record);
  /// For changes that are no reason to fail, such as on a full disk.
  void try_to_store_record();
  void leave(std::string_view reason);
  void pause_unasked(std::string_view reason);
  void lose(const Error& cause, std::string_view kept);
  /// Ends what runs, and goes back to the stored copy if there is one.
  void fall_back(std::string_view reason);
  Expected<void> discard(std::string_view reason);

  Computers& computers_;
  /// Held through a change of state, which may take long. It comes before `mutex_`.
  std::mutex turn_;
  /// `mutex_` guards the rest. To change `record_` or `running_` takes both locks, and `stored_`
  /// goes by the turn alone.
  Record record_;
  /// In storage, from its first pause on.
  std::optional<Storage::Item> stored_;
  Running running_;
  /// Holds a `Frozen`. It goes by the turn alone.
  std::shared_ptr<Capacity::Spare> frozen_;
  /// While its computer is on the way out, requests wait for the turn.
  bool closed_to_requests_ = false;
  /// Set ahead of the turn, so that a save that fails because of it counts as no loss.
  std::atomic<bool> is_to_end_ = false;
  Clock::time_point last_sampled_;
  Duration cpu_at_last_sample_{};
  std::deque<Sample> samples_;
};

}  // namespace cloche::service
