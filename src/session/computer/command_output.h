#pragma once

#include <optional>

#include "session/call/output.h"
#include "session/computer/agent.h"

namespace cloche::computer {

/// Makes a result of a command's events.
class CommandOutput {
 public:
  /// `call` must outlive it.
  CommandOutput(const Options& options, const RunOptions& call)
      : stdout_(Stream::kStdout, options.max_output, call),
        stderr_(Stream::kStderr, options.max_output, call),
        tier_(options.tier),
        allow_hosts_(options.allow_hosts) {}

  void take(const CommandEvent& event);
  bool has_ended() const { return end_.has_value(); }
  /// With the output and the time so far, and once it has ended, its status.
  Result result() const;

 private:
  Output stdout_;
  Output stderr_;
  Tier tier_;
  std::vector<std::string> allow_hosts_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point ended_;
  std::optional<CommandEvent> end_;
};

/// Gives a result the status, the exit code and the error of a command that has ended so.
void blame_wait_status(int status, Result& result);

/// Says in the result of a command that the whole sandbox has ended under it. False if the session
/// has ended it.
bool blame_sandbox(Agent& agent, Result& result);

}  // namespace cloche::computer
