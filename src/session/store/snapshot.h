// The stored form of a session. docs/snapshots.md describes the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "session/state.h"
#include "tiers/wasm/guests.h"

namespace cloche {

constexpr std::uint32_t kSnapshotVersion = 1;

struct Snapshot {
  SessionState state;
  /// An export has its guest with it.
  std::optional<wasm::GuestFiles> guest;
};

Expected<std::string> write_snapshot(const SessionState& state,
                                     const wasm::GuestFiles* guest = nullptr);

/// Reads untrusted bytes. One that would unpack to more than a session with this memory limit can
/// hold is refused before it is unpacked.
Expected<Snapshot> read_snapshot(std::string_view bytes, std::uint64_t memory_limit);

/// The same, and a guest that comes with it is kept in the state folder.
Expected<SessionState> open_snapshot(std::string_view bytes, const Options& options);

/// A state but for its checkpoint's patches and its journal, which the store keeps in pieces.
std::string write_description(const SessionState& state);
/// Adds those parts, and checks that they agree with the description.
Expected<SessionState> read_description(std::string_view description, std::string patches,
                                        std::string events, std::string frames);

}  // namespace cloche
