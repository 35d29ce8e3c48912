#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "tiers/native/agent_sandbox.h"
#include "wire/streams.h"

namespace cloche::computer {

/// Shares a sandbox, and the channel to its agent, among any number of threads. A thread of its own
/// reads the channel. That never waits for a caller, and sleeps while the guest says nothing.
class AgentLink {
 public:
  /// The most that the agent's answer to a request may hold, unless the link is given another
  /// bound.
  static constexpr std::uint64_t kLargestAnswer = 32 << 20;

  /// What hears the frames that are neither answers nor of connections. The lock is held for it.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// False if the frame is not for this one. An error ends the guest.
    virtual Expected<bool> take(const Frame& frame) = 0;
    /// After `wakeup()` was signalled.
    virtual void tend() = 0;
    virtual void end(const Error& why) = 0;
  };
  /// What hears the agent's own kernels: all that is of no command, connection or request of this
  /// link. The lock is held for it.
  class KernelListener {
   public:
    virtual ~KernelListener() = default;
    virtual void take(Frame frame) = 0;
    /// While it is, the guest is not heard at all. It signals `wakeup()` when that is over.
    virtual bool is_full() const = 0;
    virtual void end(const Error& why) = 0;
  };
  static bool is_of_kernel(const Frame& frame);

  using Lock = std::unique_lock<std::mutex>;
  /// Runs under the lock, before the next frame is taken; perhaps after its caller has given up.
  using OnSuccess = std::function<void(const Value&)>;
  using Unread = std::function<Expected<void>(Frame)>;

  AgentLink(std::unique_ptr<AgentSandbox> sandbox, Wakeup wakeup,
            std::uint64_t largest_frame = kLargestAnswer, KernelListener* kernels = nullptr);
  ~AgentLink() { close(); }

  /// Before `start`. `take` then gets the lines of `Proxy::reports`, under the lock.
  void hear_proxy(std::function<void(std::string_view)> take) { take_reports_ = std::move(take); }
  /// Makes the request `take_over`. From its answer on, `listeners` hear the guest until `close`.
  Expected<void> start(std::vector<Listener*> listeners, Value::Map argument,
                       const OnSuccess& on_success);
  /// Ends the guest, and waits for that.
  void close();
  /// The same, and it counts as the guest's own death.
  void give_up(std::string why);
  /// As `close`, but the guest lives on in what this returns. Null if it has ended.
  std::unique_ptr<AgentSandbox> release();
  bool is_running() const { return !closing_; }
  /// False for the agent in a machine that the first release has saved.
  bool has_second_version() const { return version_ >= 2; }
  /// Set if the guest has ended of itself.
  std::optional<Death> death();

  /// It guards the listeners' state too. EPIPE once the guest has ended.
  Expected<Lock> lock();
  /// Gives up the lock until the guest has spoken, or for a moment. EPIPE once it has ended.
  Expected<void> wait(Lock& lock);
  const std::shared_ptr<const Wakeup>& wakeup() const { return wakeup_; }

  /// These need the lock. `tell` is a request whose answer nobody wants.
  void send(std::uint32_t type, std::uint32_t id, std::string_view payload);
  Expected<void> tell(std::string_view operation, Value argument);
  /// Whether the guest has so much still to read that more should wait.
  bool is_behind() const;

  /// Waits for the answer. An error carries the guest's errno, or ETIMEDOUT.
  /// `InterruptibleWaits` ends the wait too. The agent does one thing at a time, and removing a
  /// large tree under emulation is one thing, so the usual patience is long.
  Expected<Value> ask(std::string_view operation, Value argument, OnSuccess on_success = {},
                      Duration patience = std::chrono::minutes(5));

  /// Sends a frame as the sandbox would. After the end it does nothing.
  void send_to_kernels(std::uint32_t type, std::uint32_t id, std::string_view payload);
  /// As of the last frame that was sent or heard.
  std::size_t backlog() const { return backlog_; }

  /// These two are of the whole sandbox. After its end, the last figures stand.
  Duration cpu_time();
  void fill_usage(Usage& usage);
  /// For a process that SIGKILL has ended: whether a kill for memory has yet to be accounted for.
  bool take_memory_kill();

  struct Connection {
    Fd socket;
    Value answer;
  };
  /// For a request that joins something in the guest to the `stream` that this adds to `argument`.
  Expected<Connection> connect(std::string_view operation, Value::Map argument);
  std::size_t connections();

  /// Everything else waits meanwhile. `use` gives any frame that it reads to its second argument.
  Expected<void> use_sandbox(
      const std::function<Expected<void>(AgentSandbox&, const Unread&)>& use);

 private:
  struct Request {
    OnSuccess on_success;
    std::optional<Expected<Value>> answer = {};
    std::condition_variable answered = {};
  };

  void flush();
  void serve();
  /// Until `close`. It gives up `held` only while it waits.
  Expected<void> listen(Lock& held);
  /// Returns whether more frames may be waiting.
  Expected<bool> hear();
  void read_reports();
  Expected<void> take(Frame& frame);
  Expected<void> take_answer(const Frame& frame);
  void end(const Error& cause);
  Error ending() const;

  const std::shared_ptr<const Wakeup> wakeup_;
  const std::uint64_t largest_frame_;
  KernelListener* const kernels_;
  std::function<void(std::string_view)> take_reports_;
  std::atomic<std::int64_t> version_ = 1;
  std::atomic<std::size_t> backlog_ = 0;
  std::atomic<bool> releasing_ = false;
  std::atomic<bool> closing_ = false;
  std::mutex joining_;
  std::thread reader_;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Both are gone once the guest has ended.
  std::unique_ptr<AgentSandbox> sandbox_;
  std::optional<Streams> streams_;
  std::unique_ptr<AgentSandbox> released_;
  std::optional<Death> death_;
  Duration last_cpu_{};
  Usage last_usage_;
  std::uint64_t explained_kills_ = 0;
  std::vector<Listener*> listeners_;
  /// Until then, frames are of what an earlier host had begun.
  bool taken_over_ = false;
  std::vector<Frame> unread_;
  std::map<std::uint32_t, std::shared_ptr<Request>> requests_;
  std::uint32_t last_request_ = 0;
  std::atomic<std::uint32_t> connections_made_ = 0;
};

}  // namespace cloche::computer
