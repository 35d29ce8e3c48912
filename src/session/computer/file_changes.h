// What has changed in a native guest's own files, in the form that is stored between whole saves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "session/computer/agent.h"

namespace cloche::computer {

/// Compressed. A restore holds them all, and a snapshot's description may have to.
inline constexpr std::size_t kMostChanges = 64 << 20;

/// Those since the last call, which may be none. Nothing if they are unknown or take more than
/// `room`, and then until the next `Agent::track_changes`. One thread at a time may call it.
Expected<std::optional<std::string>> collect_changes(Agent& agent, std::uint64_t room);
/// `changes` are untrusted, and may be several of those, joined.
Expected<void> apply_changes(Agent& agent, std::string_view changes);

}  // namespace cloche::computer
