#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "cloche/result.h"
#include "tools.h"

namespace cloche::python {

/// Lets another thread stop one call, whether or not that has started.
struct StopFlag {
  std::atomic<bool> raised = false;
};

/// One `run` or `resume`, with what Python adds to it: Ctrl-C, `on_output` and the tools' caller.
/// It lives on the calling thread's stack. Arguments may be None.
class Call {
 public:
  Call(nb::handle on_output, nb::handle dispatcher, const StopFlag* stop);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  RunOptions& options() { return options_; }
  void set_inputs(nb::handle inputs);

  /// Runs `body` without the GIL, and returns a `cloche.Result`. An exception from a signal handler
  /// or from `on_output` interrupts the guest, and is raised once that has stopped.
  nb::object perform(const std::function<Expected<Result>(const RunOptions&)>& body);

 private:
  bool should_interrupt();
  void deliver(Stream stream, std::string_view text);
  void stop_with(nb::handle exception);

  RunOptions options_;
  nb::handle on_output_;
  const StopFlag* stop_;
  std::shared_ptr<Caller> caller_;
  nb::object exception_;
};

}  // namespace cloche::python
