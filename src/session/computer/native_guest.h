// What differs between the jail and the machines, for a computer.
#pragma once

#include <map>
#include <memory>

#include "session/computer/agent_link.h"
#include "session/computer/saved_computer.h"
#include "tiers/native/environment.h"

namespace cloche::computer {

struct NativeGuest {
  /// A machine is restored from `from`. A jail starts empty whatever that holds.
  static Expected<NativeGuest> start(const Options& options, const SavedComputer* from);

  std::unique_ptr<Sandbox> sandbox;
  /// What its agent has not been told yet.
  Environment environment = {};
  /// The `arguments` of the request `start`, or why there is no such kernel.
  std::map<Language, Expected<Value>> kernels = {};
};

/// The content of a `SavedComputer`, for the guest of `link`, which is a machine.
Expected<std::string> save_machine(AgentLink& link, const Options& options);

}  // namespace cloche::computer
