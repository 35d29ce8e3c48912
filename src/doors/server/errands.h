// What a request is about, as far as that decides which replica is to answer it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "http/exchange.h"
#include "service/replicas/directory.h"

namespace cloche::server {

/// The kinds of things that a replica can have. Replicas of different releases exchange these.
namespace kinds {
/// By its id, of any door.
inline constexpr const char* kComputer = "computer";
/// "METHOD TARGET" of a signed URL, which names no sandbox.
inline constexpr const char* kSignedUrl = "signed-url";
inline constexpr const char* kUploadUrl = "upload-url";
/// One of E2B's, which may be a template's tag.
inline constexpr const char* kSnapshot = "snapshot";
/// It has no name. A tenant's templates build on each other, so one replica has them all.
inline constexpr const char* kTemplates = "templates";
/// By an Idempotency-Key.
inline constexpr const char* kReplay = "replay";
/// LangSmith's, by name or id.
inline constexpr const char* kBox = "box";
inline constexpr const char* kBoxSnapshot = "box-snapshot";
inline constexpr const char* kMcpSession = "mcp-session";
inline constexpr const char* kMcpConversation = "mcp-conversation";
/// Of any door, by name or id.
inline constexpr const char* kSession = "session";
}  // namespace kinds

/// How the answers of all replicas become one. gathering.cc has each.
enum class Gathering : std::uint8_t {
  kNone,
  kAnySuccess,
  kE2bPage,
  kE2bMetrics,
  kBoxes,
  kBoxSnapshots,
  kBoxTags,
  kBoxDeletions,
  kOverview,
};

struct Errand {
  struct Subject {
    std::string kind, name;
    service::replicas::Naming naming = service::replicas::Naming::kName;
  };

  /// The replica that has this answers. If none does, any may.
  std::optional<Subject> about = {};
  /// The same, and if none has it, the one that answers makes it.
  std::optional<Subject> joins = {};
  /// The one that answers gives something this name, which no other may have.
  std::optional<Subject> takes = {};
  /// It makes this, in place of any of the same name.
  std::optional<Subject> replaces = {};
  /// It builds on this snapshot, which must be on the same replica.
  std::optional<Subject> base = {};
  /// It needs this legacy conversation of MCP's, wherever that began.
  std::string conversation = {};
  Gathering gathering = Gathering::kNone;
  /// Whose things those are, if the key is the operator's.
  std::string tenant = {};
};

/// For a request that shows a token or a signature. Nothing for any other.
std::optional<Errand> errand_of_token(const HttpRequest& request);
/// For one that has shown a key. It may read the body. `is_built_in` knows the operator's
/// templates.
Expected<Errand> errand_of_key(http::Exchange& exchange,
                               const std::function<bool(const std::string&)>& is_built_in);

}  // namespace cloche::server
