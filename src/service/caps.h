// What the operator allows of all of a server's sandboxes together.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "cloche/options.h"

namespace cloche::service {

/// What a tenant's key allows, within the server's caps.
struct Quotas {
  std::optional<std::uint32_t> sandboxes = {}, kept = {}, connections = {};
  std::optional<std::uint64_t> memory = {}, stored = {};
  /// Requests in a second.
  std::optional<std::uint32_t> rate = {};

  bool operator==(const Quotas&) const = default;
};

struct Caps {
  std::uint32_t max_sandboxes = 64;
  /// The sum of the sandboxes' memory limits.
  std::optional<std::uint64_t> max_memory = {};
  std::uint64_t max_request = std::uint64_t{1} << 30;
  std::uint64_t max_stored = std::uint64_t{32} << 30;
  /// Sessions that outlast their connections, whether they run or not.
  std::uint32_t max_kept = 100'000;
  std::uint32_t max_connections = 2048;
  /// The tiers in which a sandbox that is set to pause has each of its calls stored as it runs.
  /// Unset: all but the machines, which take seconds to begin watching their folders.
  std::optional<std::vector<Tier>> progress_tiers = {};
  /// How far ahead a client may set a sandbox's end.
  Duration max_timeout = std::chrono::hours(24);
  Duration idle_timeout = std::chrono::hours(1);
  /// For one cell of a computer, whose client has a timeout of its own.
  Duration cell_timeout = std::chrono::hours(24);

  /// A stop saves every computer that runs, and the next server resumes it.
  bool pauses_on_stop = false;

  /// What the server may take of its own memory for the sandboxes that it saves and restores.
  std::uint64_t memory_for_content() const {
    return max_memory ? *max_memory / 4 : std::uint64_t{2} << 30;
  }
  /// The same for the bodies of requests. The least has room for the largest request that any route
  /// takes whole.
  std::uint64_t memory_for_bodies() const {
    return std::clamp<std::uint64_t>(memory_for_content(), 256 << 20, 1 << 30);
  }
};

}  // namespace cloche::service
