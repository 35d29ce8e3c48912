// A wasm session as a snapshot and the steps that its journal has taken since.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "session/state.h"

namespace cloche {

/// How much of a session its keeper has.
class JournalSteps {
 public:
  /// The step from what was last noted to `state`. Nothing unless its journal has only grown.
  Expected<std::optional<std::string>> step_to(const SessionState& state) const;
  void note(const SessionState& state);

 private:
  /// Empty: nothing has been noted.
  std::string guest_id_;
  std::weak_ptr<const wasm::Checkpoint> checkpoint_;
  std::uint64_t generation_ = 0;
  std::size_t events_ = 0, frames_ = 0;
};

/// `steps` are untrusted. Each was made for the state that the one before it leads to.
Expected<SessionState> take_steps(SessionState state, std::span<const std::string> steps);

}  // namespace cloche
