// One life of a machine, from its boot or restore to its end, with its proxy and its channel.
#pragma once

#include <memory>
#include <optional>

#include "broker/proxy.h"
#include "tiers/machine/machine.h"
#include "tiers/machine/machine_sandbox.h"
#include "tiers/native/environment.h"

namespace cloche {

/// `options` without their grants, their language and the limits of a call.
Options hardware_of(const Options& options);

class RunningMachine {
 public:
  /// These two return a machine that is held, and that has the network and mounts of `options`.
  /// A fresh one comes from a template where it can.
  static Expected<std::unique_ptr<RunningMachine>> start(const Options& options,
                                                         bool trusted_with_index = false);
  static Expected<std::unique_ptr<RunningMachine>> restore(const Options& options,
                                                           const SavedMachine& from);

  Channel& channel() { return channel_; }
  Machine& machine() { return *machine_; }
  /// What `options` and the network add to the image's environment.
  const Environment& environment() const { return environment_; }
  int proxy_reports() const { return proxy_ ? proxy_->reports.read.get() : -1; }
  /// "python" and "node" are the guest's paths of those, and "packages" names what was added.
  const Value& contents() const { return contents_; }
  void note_packages(const std::string& name);

  /// The agent's `arguments` for a kernel, or an error if the image cannot run `language`.
  Expected<Value> kernel_command(Language language) const;
  /// Starts the main kernel, unless the template had it running. The guest must not be held.
  Expected<void> start_kernel(const Options& options);

  Expected<void> hold(const MachineSandbox::Unread& unread);
  /// The guest must be held. It still is afterwards, if it survives.
  Expected<std::shared_ptr<const SavedMachine>> save();
  /// Ends the hold.
  Expected<void> go_on();

 private:
  class Launch;
  RunningMachine(std::optional<Proxy> proxy, std::unique_ptr<Machine> machine, Channel channel);
  /// Ends the machine, and puts the cause of its death in the place of a closed channel.
  Error explain(std::string_view what, const Error& error);

  std::optional<Proxy> proxy_;
  std::unique_ptr<Machine> machine_;
  Channel channel_;
  Environment environment_;
  Value contents_;
  bool has_kernel_ = false;
  /// Whether the guest's clock has stood still since it was last set.
  bool clock_lags_ = false;
};

}  // namespace cloche
