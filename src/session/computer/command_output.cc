#include "session/computer/command_output.h"

#include <sys/wait.h>

#include "base/process.h"
#include "session/call/installer_advice.h"
#include "session/call/outcome.h"

namespace cloche::computer {

void CommandOutput::take(const CommandEvent& event) {
  if (event.kind == CommandEvent::Kind::kExit) {
    end_ = event;
    ended_ = Clock::now();
    advise_on_installers(allow_hosts_, stdout_, stderr_);
    stdout_.flush();
    stderr_.flush();
  } else {
    (event.kind == CommandEvent::Kind::kStderr ? stderr_ : stdout_).add(event.data);
  }
}

Result CommandOutput::result() const {
  Result result;
  result.tier = tier_;
  result.stdout_data = stdout_.so_far();
  result.stderr_data = stderr_.so_far();
  result.truncated = stdout_.truncated() || stderr_.truncated();
  result.usage = end_ ? end_->usage : Usage{};
  result.usage.wall_ms =
      std::chrono::duration<double, std::milli>((end_ ? ended_ : Clock::now()) - started_).count();
  blame_wait_status(end_ ? end_->wait_status : 0, result);
  return result;
}

void blame_wait_status(int status, Result& result) {
  if (status != 0) {
    result.status = Status::kError;
    result.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    result.error = {"Exit", describe_wait_status(status), "", ""};
  }
}

bool blame_sandbox(Agent& agent, Result& result) {
  const std::optional<Death> death = agent.link().death();
  if (death) {
    blame_death(*death, agent.options(), result);
    result.state = State::kLost;
    result.lost = {"variables", "processes"};
    if (agent.options().name.empty()) {
      result.lost.emplace_back("files");
    }
  }
  return death.has_value();
}

}  // namespace cloche::computer
