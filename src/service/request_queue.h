// A session with its queue of requests, which are worked on in the order in which they came.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>

#include "service/hosted_session.h"
#include "wire/rpc/peer.h"

namespace cloche::service {

/// Runs tasks on threads of their own, and knows when none is left.
class Threads {
 public:
  explicit Threads(std::size_t most = SIZE_MAX) : most_(most) {}
  ~Threads();
  /// An error if `most` are running.
  Expected<void> start(std::function<void()> task);
  /// False if a task is still running after `patience`.
  bool wait(std::chrono::milliseconds patience);

 private:
  const std::size_t most_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::size_t running_ = 0;
};

/// Any thread may call any method. An idle queue holds no thread.
class RequestQueue : public std::enable_shared_from_this<RequestQueue> {
 public:
  using Job = std::function<rpc::Outcome()>;

  /// `hosted` is in use for as long as the queue lives. It is null for a queue of other work.
  explicit RequestQueue(Threads& threads, std::shared_ptr<HostedSession> hosted = nullptr)
      : threads_(threads), hosted_(std::move(hosted)), use_(hosted_ ? hosted_->use() : nullptr) {}

  std::shared_ptr<HostedSession> hosted() const;
  /// Puts another session in the place of one that has never opened.
  void attach(std::shared_ptr<HostedSession> hosted, Hosted::Use use);
  /// From now on, the queue does not keep its session in use.
  void let_go();

  /// Answers `request` with what `job` returns. Cancelling it while it waits answers
  /// `rpc::kCancelled`; cancelling it while it runs interrupts the session.
  void enqueue(const rpc::Request& request, Job job);

  /// Requests that are enqueued from now on start only once `other_work` is ready.
  void follow(std::shared_future<void> other_work);

  /// Cancels the request that is being worked on. Unlike `Session::interrupt`, this also reaches
  /// one whose code has not quite started. False if there is none.
  bool interrupt();

 private:
  struct Entry {
    rpc::Request request;
    Job job;
    std::vector<std::shared_future<void>> follows = {};
    /// Set before the answer goes out, so that what the client does next affects the next entry.
    std::atomic<bool> finished = false;
  };
  using Queue = std::deque<std::shared_ptr<Entry>>;

  void work();
  Queue::iterator next_unfinished();
  void cancel(const Entry* entry);

  Threads& threads_;
  mutable std::mutex mutex_;
  std::shared_ptr<HostedSession> hosted_;
  Hosted::Use use_;
  /// The first is the one that is being worked on.
  Queue queue_;
  std::vector<std::shared_future<void>> to_follow_;
};

}  // namespace cloche::service
