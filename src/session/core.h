// What is behind a `Session`. core.cc has its life and its turns, core_run.cc its calls,
// core_files.cc its files and the host's other requests, core_computer.cc its commands and ports,
// core_stored.cc what only a named session does, and core_held.cc what only a named native one
// does.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "broker/broker.h"
#include "cloche/session.h"
#include "session/call/call.h"
#include "session/check/type_check.h"
#include "session/guest.h"
#include "session/sleepers.h"
#include "session/store/named_session.h"
#include "session/turns.h"

namespace cloche {

class Session::Core final : public Sleeper, public std::enable_shared_from_this<Core> {
 public:
  enum class Life : std::uint8_t { kLasting, kOneCall };

  /// With a `state`, the session goes on from it.
  static Expected<std::shared_ptr<Core>> open(Options options, Life life,
                                              std::optional<SessionState> state = {});
  Core(Options options, Broker broker, Life life);

  Expected<Result> run(std::string_view code, const RunOptions& call);
  Expected<Result> resume(std::optional<bool> approve, const RunOptions& call);
  void interrupt();
  void interrupt_commands() { ++command_interrupts_; }
  void interrupt_cell() { inbox_->request_interrupt(); }

  Expected<Result> exec(CommandSpec command, std::string_view input, const RunOptions& call);
  Expected<GuestProcess> spawn(CommandSpec command);
  Expected<Fd> connect_to_port(std::uint16_t port);
  Expected<void> wait_for_port(std::uint16_t port, std::optional<Duration> timeout);
  Expected<std::unique_ptr<PortForward>> forward_port(std::uint16_t port, std::uint16_t host_port);

  Expected<Completions> complete(std::string_view code, std::size_t cursor);
  Expected<void> install(const std::vector<std::string>& requirements);
  Expected<void> set_tools(std::vector<Tool> tools);
  Expected<void> set_env(std::map<std::string, std::string> env);
  Expected<std::string> read_file(std::string_view path, std::uint64_t limit = UINT64_MAX);
  Expected<void> write_file(std::string_view path, std::string_view data);
  Expected<std::vector<FileEntry>> list_files(std::string_view path);
  Expected<void> remove_file(std::string_view path);
  Expected<FileStatus> stat_file(std::string_view path);
  Expected<void> make_folder(std::string_view path);
  Expected<void> move_file(std::string_view path, std::string_view to);
  Expected<void> upload(const ByteSource& tree, std::string_view name, std::string_view path);
  /// The stream is the guest's, unchecked.
  Expected<void> download(std::string_view path, const ByteSink& take);
  /// Nothing that the guest holds is larger; /dev/zero and a lying guest are.
  std::uint64_t most_file_bytes() const { return fixed_.most_file_bytes; }
  /// Any request of docs/internals/protocol.md. The answer is the guest's, unchecked.
  Expected<Value> ask(std::string_view operation, Value argument);

  Expected<std::string> snapshot(const SnapshotOptions& options = {});
  Expected<std::shared_ptr<Core>> fork();
  Expected<void> sleep();
  void try_sleep() override;
  Expected<void> store_as(const std::string& name);
  void close();

  const Options& options() const;
  std::string describe() const;
  std::optional<Pending> pending() const;
  std::vector<std::string> not_restored() const;

 private:
  /// The right to use the guest. A named session is also locked against other processes.
  using Turn = std::unique_ptr<Core, void (*)(Core*)>;
  /// An error with code ECANCELED if `give_up`, which must outlast the turn, said so while it
  /// waited. With ETIMEDOUT if other processes kept the name or the store for longer than
  /// `timeout`.
  Expected<Turn> take_turn(const std::function<bool()>* give_up, Duration timeout);
  Expected<Turn> take_turn() { return take_turn(nullptr, options_.timeout); }
  void end_turn();
  /// These three need the turn.
  template <typename T>
  Expected<void> change(T Options::* field, T value);
  Expected<void> fall_asleep();
  void release_everything();
  /// Stores a named session. If that fails, one in the wasm tier goes back to what was stored
  /// before.
  Expected<void> acknowledge();

  enum class Purpose : std::uint8_t { kLook, kChange };
  /// A native guest's agent, for work beside the cells. It takes a turn only to wake the guest or
  /// to have its name held, which then lasts at least as long as the result. `lacking` is what to
  /// say that the wasm tier has none of.
  Expected<std::shared_ptr<computer::Agent>> use_agent(
      Purpose purpose, std::string_view lacking, const std::function<bool()>& give_up = nullptr);
  /// Null unless that needs no turn.
  std::shared_ptr<computer::Agent> use_open_agent();
  /// With the turn: has a named session held, and lets others use the agent of a guest that is
  /// awake.
  Expected<void> open_agent();
  /// With the turn. False, and it stays open, if the agent is in use.
  bool close_agent_if_unused();
  /// `acknowledge` for a caller that has the agent and no turn.
  Expected<void> acknowledge_files(computer::Agent& agent);
  Expected<void> acknowledge_native(bool ran_code);
  /// While the name is held: lets it go once another wants it, or the session has been idle.
  void watch_name();
  void let_name_go();

  /// Does `work` with the guest's files, beside the cells where the tier can, and stores a change.
  template <typename Work>
  std::invoke_result_t<Work, const Files&, computer::Agent*> with_files(Purpose purpose,
                                                                        const Work& work);
  /// Threads rule out a checkpoint, so once the journal is full a named session must end them or
  /// lose its work. Idle workers of pools go. So do all others after a `call`, which is told so on
  /// its standard error; that text is returned.
  std::string end_threads_if_they_bar_storing(const RunOptions* call);
  /// What to give for a call that `ended` so, but of which the store could not be told.
  Expected<Result> result_if_not_stored(Result ended, const Error& error) const;
  Expected<Result> undo_unfinished_run();
  void publish_pending();

  /// These four need the turn. A native guest is asked which libraries it has, since its code can
  /// install them. It is not asked unless the stubs or `call` depend on the answer.
  void learn_libraries(const RunOptions* call = nullptr);
  /// The inputs in the forms that the guest can read, unless they are in those already.
  Expected<std::optional<Value::Map>> adapt_inputs(const Value::Map& inputs) const;
  /// The call's result, if `code` must not run.
  Expected<std::optional<Result>> check_types(std::string_view code, const RunOptions& call,
                                              Duration timeout);
  /// Adds what the host can say about the cell that has just ended so.
  void advise(Result& result, const RunOptions& call);

  /// Wakes the guest, and sends the frame that starts a run or a request. A run's `inputs` are
  /// apart from its payload, so that they are not copied.
  Expected<Sandbox*> begin(std::uint32_t type, const Value& payload, UnfinishedRun& run,
                           const Value::Map* inputs = nullptr);
  /// Notes the pending call of a result that the caller is about to get.
  Expected<Result> show(Expected<Result> result);
  Expected<Result> go_on(std::optional<bool> approve, const RunOptions& call);
  Call make_call(Sandbox& sandbox, const RunOptions& call);
  /// Drives the unfinished run to its end or to a pause, and settles the session's state.
  Expected<Result> drive(Call& call, const RunOptions& options);
  /// The value that the guest answers with. The caller has the turn.
  Expected<Value> request(std::string_view operation, Value argument);

  Options options_;
  /// What never changes, for those who have no turn.
  const struct {
    bool is_native;
    Duration timeout;
    std::uint64_t max_message;
    std::uint64_t most_file_bytes;
  } fixed_;
  const Life life_;
  Broker broker_;
  Guest guest_;
  std::unique_ptr<NamedSession> named_;
  /// Whoever has no turn may use `named_` only once this is set, and it then never changes.
  std::atomic<bool> is_named_ = false;

  const pid_t owner_;
  Turns turns_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::atomic<bool> closed_ = false;
  std::atomic<bool> in_cell_ = false;
  /// Each `exec` stops when this changes.
  std::atomic<std::uint32_t> command_interrupts_ = 0;
  /// A guest writes one file at a time under each path. The hash of that chooses among these.
  std::unique_ptr<std::array<std::mutex, 64>> writers_;
  bool watches_name_ = false;
  Clock::time_point no_save_before_;
  Clock::time_point no_idle_save_before_;
  TypeCheck type_check_;

  /// Guards changes to `options_`, and what follows, all of which is read without a turn.
  mutable std::mutex outside_;
  std::optional<Pending> pending_;
  std::vector<std::string> not_restored_;
  std::shared_ptr<computer::SharedSandbox> open_guest_;
  std::size_t agent_users_ = 0;
  Clock::time_point last_used_;
  Libraries libraries_;
  /// The id of the last pending call that the caller was given.
  mutable std::string seen_call_;
  /// The copies that `options` has handed out. A caller may still hold any of them.
  mutable std::list<Options> shown_options_;
  mutable bool options_changed_ = true;
};

/// A call that gave up a wait was interrupted or timed out. Any other failure stays an error.
Expected<Result> result_of_wait(const Error& error, const Options& options);

}  // namespace cloche
