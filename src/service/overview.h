// A tenant's sandboxes of every door, for a person who looks after them.
#pragma once

#include <string>
#include <vector>

#include "service/tenant.h"

namespace cloche::service {

struct SandboxSummary {
  /// It opens nothing without the tenant's key.
  std::string id;
  std::string name = {};
  /// "sdk", "mcp", "e2b" or "langsmith".
  std::string door = {};
  std::string tier = {}, language = {};
  /// "running"; "waiting", for approval; or "paused", on the disk.
  std::string state = {};
  /// Whether it is to outlast the server.
  bool is_kept = false;
  Moment created = 0;
  /// These three are 0 for one that does not run. The CPU time is since it last started.
  Duration cpu{};
  std::uint64_t memory = 0, memory_limit = 0;
};

/// The newest comes first. It waits for no cell.
Expected<std::vector<SandboxSummary>> list_sandboxes(Tenant& tenant);
/// Whether it has a sandbox or a session with this id or name. It reads no file.
bool has_sandbox(Tenant& tenant, const std::string& id_or_name);

struct WaitingCall {
  SandboxSummary sandbox;
  Question question;
};
Expected<std::vector<WaitingCall>> waiting_calls(Tenant& tenant);

// These are `kNotFound` for an id that the tenant lacks.

/// Records the answer, which the session's program takes with `resume`.
Expected<void> answer_call(Tenant& tenant, const std::string& id, const std::string& call,
                           const Answer& answer);
/// Saves it to the disk and ends its process. A session's cell is interrupted, and it is then kept.
Expected<void> pause_sandbox(Tenant& tenant, const std::string& id);
/// Ends it, and deletes what is stored of it.
Expected<void> kill_sandbox(Tenant& tenant, const std::string& id);
/// The tenant's options, with the `id` of this sandbox and, if it is stored, its `name` there.
Expected<Options> place_of(Tenant& tenant, const std::string& id);

}  // namespace cloche::service
