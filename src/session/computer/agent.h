#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "session/computer/agent_link.h"
#include "session/computer/commands.h"
#include "wire/tree.h"

namespace cloche::computer {

/// What sessions and computers alike do in a native guest, beside its kernels. Any thread may call
/// any method.
class Agent {
 public:
  Agent(std::unique_ptr<AgentSandbox> sandbox, Wakeup wakeup, Options options,
        std::uint64_t largest_frame = AgentLink::kLargestAnswer,
        AgentLink::KernelListener* kernels = nullptr);
  ~Agent() { link_.close(); }

  /// Comes first. The guest is frozen or not as it was saved, until `thaw` or the end of a
  /// `Freeze`.
  Expected<void> take_over(std::vector<AgentLink::Listener*> others, Value::Map argument,
                           const AgentLink::OnSuccess& on_success);

  const Options& options() const { return options_; }
  AgentLink& link() { return link_; }
  Commands& commands() { return commands_; }
  /// `Commands::spawn` for a client's process, of which the history is to tell.
  Expected<Computer::Started> spawn(CommandSpec spec);

  /// The guest's processes stand still while any of these lasts. It must not outlast the agent.
  using Freeze = std::unique_ptr<Agent, void (*)(Agent*)>;
  Freeze freeze();
  void thaw();

  /// A stream socket that leads to this port on the guest's loopback, or ECONNREFUSED.
  Expected<Fd> connect(std::uint16_t port);

  /// Runs a command of the host's own with this input. If it fails, the error has its complaint.
  Expected<void> run(std::vector<std::string> arguments, const ByteSource& input = nullptr);

  // Trees, as streams that are not to be trusted. These four need `has_second_version`.

  Expected<void> read_tree(const std::string& path, const ByteSink& out);
  /// `name` is what a single file is called.
  Expected<void> write_tree(const std::string& path, const std::string& name,
                            const ByteSource& tree);
  /// All that the guest can write to, but for /dev/shm and its mounts.
  Expected<void> read_own_files(const ByteSink& out);
  /// Takes a tree of `read_own_files` or of `read_changes`.
  Expected<void> write_own_files(const ByteSource& tree);

  /// Changes to the guest's own files count from now.
  Expected<void> track_changes();
  /// For changes that could not be kept: until `track_changes`, they are `kUnknown`.
  void forget_changes();
  enum class Changes : std::uint8_t { kNone, kSome, kUnknown };
  Expected<Changes> survey_changes();
  /// After `kSome`. Changes then count from now.
  Expected<void> read_changes(const ByteSink& out);

 private:
  Value::List mount_paths() const;
  Value own_files_job(std::string_view kind) const;

  const Options options_;
  history::Writer history_;
  AgentLink link_;
  Commands commands_{link_};
  /// Guarded by the link's lock.
  std::size_t freezes_ = 0;
};

}  // namespace cloche::computer
