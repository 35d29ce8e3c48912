// What sessions have done, as docs/reference/history.md describes it. None of this needs a session
// to be open. recorder.h writes a session's history, and upkeep.cc keeps all of them within bounds.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cloche/options.h"
#include "session/history/history_file.h"

namespace cloche::history {

/// The part of a tenant's state folder that holds them.
inline constexpr const char* kFolder = "histories";
/// The histories of one tenant's sessions take at most so many times the size of one.
inline constexpr std::uint64_t kSizesPerTenant = 16;

// A history is found by the `state_dir`, the `tenant`, and the `id` or else the `name` of
// `Options`.

inline bool is_kept(const Options& options) {
  return options.history_size > 0 && !(options.id.empty() && options.name.empty());
}

Expected<std::string> folder_of(const Options& options);
/// The file need not exist.
Expected<std::string> path_of(const Options& options);
/// Lets the history that has the `id` be found by the `name` too.
Expected<void> add_name(const Options& options);

struct Page {
  /// Oldest first. JSON holds each exactly.
  std::vector<Value> entries;
  /// False if there are earlier ones than were asked for.
  bool is_whole = true;
  /// It changes with each record.
  std::uint64_t version = 0;
  /// The session's `id`, `name`, `tier` and `language`.
  Value subject = {};
};
/// The entries within the last `most_bytes` of a history. Nothing if there is no such history.
Expected<std::optional<Page>> read(const Options& options, std::uint64_t most_bytes = UINT64_MAX);
/// The entries that the records of `contents` make. What is malformed is left out.
std::vector<Value> entries_of(const File::Contents& contents);

/// A person's answer to a call that waits for approval.
struct Answer {
  std::string call;
  bool approved = false;
  /// Who gave it, and by which way.
  std::string by;
  std::string through;
  std::string reason = {};
};
/// For an answer that is given apart from `Session::resume`. Without a history it does nothing.
Expected<void> record_answer(const Options& options, const Answer& answer);
/// The name of the user that this process runs as.
std::string own_user_name();

/// False if there was none.
Expected<bool> remove(const Options& options);

struct Summary {
  std::string path;
  /// As `Page::subject`.
  Value subject;
  Head head;
  Millis updated = 0;
  std::uint64_t size = 0;
};
/// The `most` histories of a folder that were written last, the latest first.
std::vector<Summary> list(const std::string& folder, std::size_t most = SIZE_MAX,
                          const std::function<bool(const Summary&)>& is_wanted = nullptr);

/// Deletes what is over its retention, and then the histories of a server's sessions that were
/// written longest ago, until the rest fit. Those are also kept no longer than `retention`.
void sweep(const std::string& folder, std::optional<Duration> retention = {});
/// The same, unless it has been done within the last minute.
void sweep_if_due(const std::string& folder);
/// `sweep` for the folders of all tenants.
void sweep_all(const std::string& state_dir, std::optional<Duration> retention = {});
/// Counts what has been written to a folder, and sweeps it when that or the time calls for it.
void note_growth(const std::string& folder, std::uint64_t bytes, const Bounds& bounds);

}  // namespace cloche::history
