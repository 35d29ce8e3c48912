// The builds of templates: those that have been asked for, those that run, and the latest that
// have ended.
#pragma once

#include <future>
#include <list>
#include <memory>
#include <mutex>

#include "doors/e2b/build_log.h"
#include "doors/e2b/recipe.h"
#include "doors/e2b/shelf.h"

namespace cloche::e2b {

/// The door of the sandboxes in which builds run, so that no client finds them.
inline constexpr const char* kBuildDoor = "e2b-build";
/// A snapshot that is a template has this note, with the id of its build.
inline constexpr const char* kBuildNote = "build";
/// A template whose tier saves no processes has these, with its start command and its ready
/// command.
inline constexpr const char* kStartNote = "start";
inline constexpr const char* kReadyNote = "ready";

/// Runs those commands in a sandbox that has just been made from the snapshot `origin`.
Expected<void> start_as_built(HostedComputer& sandbox, const Record& origin);

inline bool is_built(const Record& snapshot) { return snapshot.notes.contains(kBuildNote); }
/// Stores a template under each of `ids`.
Expected<void> publish(Computers& computers, Record record, const std::vector<std::string>& ids,
                       std::string_view content);

/// Any thread may call any method. Its end waits for the builds, which end with the registry.
class Builds {
 public:
  struct Order {
    /// Those of the snapshots that it is to make.
    std::vector<std::string> ids;
    /// 0: as the base has it.
    std::uint64_t memory = 0;
    std::string build_id = service::random_uuid();
  };

  /// The references must outlive it.
  Builds(const Settings& settings, const Offer& offer, const service::Caps& caps,
         Computers& computers);

  /// Returns the id of a build that waits for its recipe.
  Expected<std::string> request(Order order);
  /// Runs it on a thread of its own.
  Expected<void> start(std::string_view id, Recipe recipe);
  Expected<std::shared_ptr<const BuildLog>> find(std::string_view id);

  /// Whether a build has been asked for, or a template has been built.
  bool has_any();
  /// The snapshots that are the tags of this template.
  std::vector<Record> tagged(std::string_view name) const;
  /// The archives for COPY, by their hashes.
  Shelf& uploads() { return uploads_; }

 private:
  friend class Builder;
  struct Build {
    Order order;
    std::shared_ptr<BuildLog> log = std::make_shared<BuildLog>();
    std::future<void> work = {};
  };
  /// Needs the lock.
  Expected<Build*> entry_of(std::string_view id);

  const Settings& settings_;
  const Offer& offer_;
  const service::Caps& caps_;
  Computers& computers_;
  Shelf steps_, uploads_;
  std::mutex mutex_;
  /// Oldest first. It comes last, so that the threads end before anything else does.
  std::list<Build> builds_;
};

}  // namespace cloche::e2b
