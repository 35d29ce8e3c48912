#include "session/computer/shared_sandbox.h"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "policy/traits.h"
#include "session/call/outcome.h"
#include "session/computer/file_changes.h"
#include "session/computer/losses.h"
#include "session/computer/saved_jail.h"
#include "tiers/jail/jail_sandbox.h"
#include "tiers/jail/layers.h"
#include "tiers/jail/pool.h"
#include "tiers/machine/packages.h"

namespace cloche::computer {
namespace {

constexpr std::string_view kShellKernel = "shell";

/// The agent is kept for as long as any of its processes' handles, and must not keep the caller's
/// tools alive or its mounts open.
Options without_authority(Options options) {
  options.tools.clear();
  options.grants = nullptr;
  return options;
}

}  // namespace

SharedSandbox::SharedSandbox(std::unique_ptr<AgentSandbox> sandbox, const Options& options,
                             Wakeup of_link, Wakeup of_frames)
    : frames_(std::move(of_frames)),
      agent_(std::move(sandbox), std::move(of_link), without_authority(options),
             options.max_message, &frames_) {
  frames_.attach(agent_.link());
}

Expected<std::shared_ptr<SharedSandbox>> SharedSandbox::start(const Options& options,
                                                              const Origin& origin,
                                                              Unrestored& lost) {
  Wakeup of_link = CLOCHE_TAKE(Wakeup::create());
  Wakeup of_frames = CLOCHE_TAKE(Wakeup::create());
  std::unique_ptr<AgentSandbox> sandbox;
  if (traits_of(options.tier).is_machine) {
    sandbox = CLOCHE_TAKE(MachineSandbox::start(options, origin.saved.saved.get()));
  } else {
    sandbox = CLOCHE_TAKE(take_jail_sandbox(options));
  }
  auto shared = std::make_shared<SharedSandbox>(std::move(sandbox), options, std::move(of_link),
                                                std::move(of_frames));
  CLOCHE_TRY(shared->restore(origin, lost));
  return shared;
}

Expected<void> SharedSandbox::restore(const Origin& origin, Unrestored& lost) {
  CLOCHE_TRY(
      agent_.take_over({}, {{"outlast_kernels", true}, {"tracks_changes", origin.tracks_changes}},
                       [this](const Value& found) {
                         if (!found["has_kernel"].flag(true)) {
                           frames_.note_need_of_kernel();
                         }
                       }));
  set_frozen(origin.is_paused);
  const Options& options = agent_.options();
  std::optional<SavedJail> jail;
  if (origin.saved && !traits_of(options.tier).is_machine) {
    jail = CLOCHE_TAKE(SavedJail::read(*origin.saved.packed));
    CLOCHE_TRY(in_context(jail->restore_files(agent_), "cannot restore the jail's files: "));
    lost = jail->lost;
  }
  CLOCHE_TRY(apply_changes(agent_, origin.changes));
  // A machine that was saved in a pause still knows what has changed since the save before.
  if (origin.tracks_changes && !origin.is_paused) {
    CLOCHE_TRY(agent_.track_changes());
  }
  if (jail) {
    // After the files, among which may be the modules that the variables need.
    send(CLOCHE_FRAME_CONFIGURE, 0, origin.configuration);
    for (const auto& [note, variables] : jail->kernels) {
      if (!variables.answer.is_null()) {
        KernelAccess{*this, options, note.text() == kShellKernel ? kShellKernel : ""}
            .load_variables(variables, lost);
      }
    }
  }
  return {};
}

Expected<void> SharedSandbox::take_tier_frame(Frame& frame) {
  return fail("it sent a frame of type ", frame.type);
}

void SharedSandbox::interrupt(std::uint32_t id) {
  if (std::exchange(interrupted_, id) != id) {
    frames_.queue(CLOCHE_FRAME_INTERRUPT, id, {});
  }
}

std::optional<Duration> SharedSandbox::force(std::uint32_t id, Duration grace) {
  return force_call(agent_.link(), frames_, id, grace);
}

void SharedSandbox::set_frozen(bool frozen) {
  if (!frozen) {
    pause_.reset();
  } else if (!pause_) {
    pause_ = agent_.freeze();
  }
}

Death SharedSandbox::kill() {
  agent_.link().close();
  return agent_.link().death().value_or(Death{.message = "the sandbox was killed"});
}

Expected<void> SharedSandbox::provide_kernel() {
  if (!frames_.take_need_of_kernel()) {
    return {};
  }
  // With something to do on success, the wait is not given up while the kernel is half started.
  const auto started = agent_.link().ask("restart", Value::Map{}, [](const Value&) {});
  if (!started && started.error().system_code != EPIPE) {
    frames_.note_need_of_kernel();
    return fail("cannot start the kernel again, though the files are kept: ",
                started.error().message);
  }
  return {};
}

void SharedSandbox::account_for_kernels(const RunOptions& call, bool was_stopped, Result& result) {
  const Options& options = agent_.options();
  for (const auto& [is_main, in_call, wait_status] : frames_.take_endings()) {
    const std::string_view who = is_main ? "the kernel" : "the shell";
    const std::string consequence =
        cat(is_main ? "Its variables are" : "Its variables and its folder are",
            " gone. Files and other processes are as they were.");
    const Death death = in_call && was_stopped
                            ? Death{}
                            : death_of(agent_.link(), *agent_.options().memory, who, wait_status);
    if (const char* part = is_main ? "variables" : "shell";
        std::ranges::count(result.lost, part) == 0) {
      result.lost.emplace_back(part);
    }
    result.state = is_main ? State::kLost : result.state;
    if (in_call && !was_stopped && WIFSIGNALED(wait_status) &&
        (is_main || death.status == Status::kOutOfMemory)) {
      blame_death(death, options, result);
    }
    if (in_call && result.error) {
      result.error->hint += cat(result.error->hint.empty() ? "" : " ",
                                is_main ? "The kernel" : "The shell", " has ended. ", consequence);
    } else if (!in_call) {
      add_note(result, call, cat("before this call, ", death.message, ". ", consequence));
    }
  }
  blame_memory_if_due(agent_.link(), options, result);
}

Expected<void> SharedSandbox::add_packages(const Options& wider) {
  AgentLink& link = agent_.link();
  // What takes long is done outside the link's lock.
  if (!traits_of(wider.tier).is_machine) {
    const RootEntry layer = CLOCHE_TAKE(package_layer(wider));
    return link.use_sandbox([&](AgentSandbox& sandbox, const AgentLink::Unread&) {
      return dynamic_cast<JailSandbox&>(sandbox).attach(layer);
    });
  }
  const std::string archive = CLOCHE_TAKE(provide_package_archive(wider));
  const Files files([&](std::string_view operation,
                        Value argument) { return link.ask(operation, std::move(argument)); },
                    wider.max_message);
  CLOCHE_TRY(unpack_package_archive(
      files, [this](const auto& arguments) { return agent_.run(arguments); }, archive));
  return link.use_sandbox([&](AgentSandbox& sandbox, const AgentLink::Unread&) {
    dynamic_cast<MachineSandbox&>(sandbox).note_packages(name_of_package_archive(archive));
    return Expected<void>();
  });
}

Expected<MachineState> SharedSandbox::save(bool goes_on, const MachineSandbox::Unread& unread) {
  if (!traits_of(agent_.options().tier).is_machine) {
    return save_jail();
  }
  MachineState state;
  CLOCHE_TRY(agent_.link().use_sandbox(
      [&](AgentSandbox& sandbox, const AgentLink::Unread& of_others) -> Expected<void> {
        for (Frame& frame : frames_.take_all()) {
          CLOCHE_TRY(unread(std::move(frame)));
        }
        const auto sort = [&](Frame frame) {
          const bool is_of_call = AgentLink::is_of_kernel(frame) && frame.type != CLOCHE_FRAME_LOST;
          return (is_of_call ? unread : of_others)(std::move(frame));
        };
        auto& machine = dynamic_cast<MachineSandbox&>(sandbox);
        state.saved = CLOCHE_TAKE(goes_on ? machine.save(sort) : machine.save_last(sort));
        return {};
      }));
  return state;
}

Expected<MachineState> SharedSandbox::save_jail() {
  std::string bytes;
  JailSaver saver(agent_, bytes);
  if (pause_) {
    saver.lose("variables (a cell was waiting for approval)");
  } else {
    saver.add_kernel({*this, agent_.options()}, "");
    if (!is_shell(agent_.options().language)) {
      saver.add_kernel({*this, agent_.options(), kShellKernel}, kShellKernel);
    }
  }
  CLOCHE_TRY(in_context(saver.finish(/*names_processes=*/true), "cannot save the jail: "));
  return MachineState{.packed = std::make_shared<const std::string>(std::move(bytes))};
}

}  // namespace cloche::computer
