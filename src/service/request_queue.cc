#include "service/request_queue.h"

#include <algorithm>
#include <utility>

#include "base/background.h"
#include "base/errors.h"
#include "service/traces/activity.h"

namespace cloche::service {
namespace {

rpc::Outcome attempt(const RequestQueue::Job& job, const rpc::Request& request) {
  try {
    const InterruptibleWaits waits([&] { return request.cancelled(); });
    return job();
  } catch (const std::exception& error) {
    return rpc::fault_of(error);
  }
}

}  // namespace

rpc::Outcome act_for(const std::shared_ptr<traces::Activity>& activity,
                     const RequestQueue::Job& job) {
  const traces::Acting acting(activity);
  rpc::Outcome outcome = job();
  if (const auto* fault = std::get_if<rpc::Fault>(&outcome); fault != nullptr && activity) {
    activity->fail(cat(fault->code));
  }
  return outcome;
}

Threads::~Threads() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return running_ == 0; });
}

Expected<void> Threads::start(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (running_ == most_) {
    return fail("too many tasks are running");
  }
  CLOCHE_TRY(run_in_background([this, task = std::move(task)]() mutable {
    // However the task ends, what it holds must be gone before anyone hears of it.
    const std::unique_ptr<Threads, void (*)(Threads*)> ending(this, [](Threads* self) {
      const std::lock_guard held(self->mutex_);
      --self->running_;
      self->ended_.notify_all();
    });
    std::exchange(task, nullptr)();
  }));
  ++running_;
  return {};
}

bool Threads::wait(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return ended_.wait_for(lock, patience, [&] { return running_ == 0; });
}

std::shared_ptr<HostedSession> RequestQueue::hosted() const {
  const std::lock_guard lock(mutex_);
  return hosted_;
}

void RequestQueue::attach(std::shared_ptr<HostedSession> hosted, Hosted::Use use) {
  const std::lock_guard lock(mutex_);
  hosted_ = std::move(hosted);
  use_ = std::move(use);
}

void RequestQueue::let_go() {
  const std::lock_guard lock(mutex_);
  use_ = nullptr;
}

void RequestQueue::enqueue(const rpc::Request& request, Job job) {
  if (auto activity = traces::Activity::current()) {
    job = [activity = std::move(activity), own = std::move(job)] { return act_for(activity, own); };
  }
  const auto entry = std::shared_ptr<Entry>(new Entry{request, std::move(job)});
  std::unique_lock lock(mutex_);
  if (queue_.empty()) {
    if (const auto started = threads_.start([self = shared_from_this()] { self->work(); });
        !started) {
      lock.unlock();
      request.answer(rpc::Fault{rpc::kInternalError, started.error().message});
      return;
    }
  }
  entry->follows = to_follow_;
  queue_.push_back(entry);
  lock.unlock();
  request.on_cancel([self = shared_from_this(), entry] { self->cancel(entry.get()); });
}

void RequestQueue::follow(std::shared_future<void> other_work) {
  const std::lock_guard lock(mutex_);
  std::erase_if(to_follow_, [](const auto& earlier) {
    return earlier.wait_for(Duration()) == std::future_status::ready;
  });
  to_follow_.push_back(std::move(other_work));
}

void RequestQueue::work() {
  for (bool more = true; more;) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Entry> entry = queue_.front();
    lock.unlock();
    std::ranges::for_each(entry->follows, &std::shared_future<void>::wait);
    rpc::Outcome outcome = attempt(entry->job, entry->request);
    entry->finished = true;
    entry->request.answer(std::move(outcome));
    lock.lock();
    queue_.pop_front();
    more = !queue_.empty();
  }
}

RequestQueue::Queue::iterator RequestQueue::next_unfinished() {
  return std::ranges::find_if(queue_, [](const auto& entry) { return !entry->finished; });
}

void RequestQueue::cancel(const Entry* entry) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(queue_, entry, &std::shared_ptr<Entry>::get);
  if (found == queue_.end() || entry->finished) {
    return;
  }
  if (found != next_unfinished()) {
    queue_.erase(found);
    lock.unlock();
    entry->request.answer(
        rpc::Fault{rpc::kCancelled, "the request was cancelled before it started"});
  } else if (const auto session = hosted_ ? hosted_->session() : nullptr) {
    // Under the lock the next request cannot start, so the interrupt cannot reach it.
    session->interrupt_cell();
  }
}

bool RequestQueue::interrupt() {
  std::unique_lock lock(mutex_);
  if (const auto found = next_unfinished(); found != queue_.end()) {
    const rpc::Request running = (*found)->request;
    lock.unlock();
    running.cancel();
    return true;
  }
  return false;
}

}  // namespace cloche::service
