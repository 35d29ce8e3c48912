#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "broker/broker.h"
#include "session/computer/computer.h"
#include "session/computer/context_sandbox.h"
#include "session/computer/saved_jail.h"
#include "session/history/recorder.h"
#include "session/turns.h"

namespace cloche::computer {

/// A native computer's contexts. The methods mean what `Computer`'s do.
class Contexts {
 public:
  /// The `arguments` of the request `start`, or why the guest has no such kernel.
  using KernelCommand = std::function<Expected<Value>(Language)>;

  /// `configuration` is the content of the kernels' `configure` frame.
  Contexts(AgentLink& link, Options options, Broker broker, Value configuration,
           KernelCommand kernel_command);

  /// Takes on those that the answer to `take_over` lists, before any other use.
  void adopt(const Value& found);

  Expected<Context> open(Language language, std::string_view directory);
  Expected<Context> open_default(Language language);
  std::vector<Context> list();
  /// Kills its kernel. Cells that run or wait in it are interrupted.
  Expected<void> reset(std::string_view id, bool close);
  Expected<Result> execute(std::string_view id, const Computer::Cell& cell);

  /// For a jail, whose processes cannot be saved. A context that is in a cell loses its variables.
  void save(JailSaver& saver);
  /// Before any other use. The first cell to run is told what did not come back.
  void restore(SavedJail saved);

 private:
  struct Entry {
    Context context;
    bool is_default = false;
    Turns turns;
    /// A cell is interrupted when this changes.
    std::atomic<std::uint32_t> resets = 0;
  };

  Expected<std::shared_ptr<Entry>> add(Language language, std::string directory, bool is_default,
                                       std::string id = {});
  Expected<std::shared_ptr<Entry>> find(std::string_view id);
  /// The caller has the turn. When this returns, the kernel is ready for a run.
  Expected<std::unique_ptr<ContextSandbox>> enter(const Entry& entry);

  AgentLink& link_;
  const Options options_;
  const Broker broker_;
  Value configuration_;
  const KernelCommand kernel_command_;
  history::Writer history_;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Entry>> entries_;
  std::vector<std::string> unrestored_;
};

}  // namespace cloche::computer
