#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "base/fd.h"
#include "base/poller.h"
#include "cloche/value.h"
#include "wire/folder_tree.h"

namespace cloche::agent {

/// Knows which of the sandbox's own files have changed, so that a save need not look at the rest.
class Changes {
 public:
  /// Nothing if `operation` is not about changes.
  std::optional<Expected<Value>> answer(std::string_view operation, const Value& argument);
  /// What had changed when the host last asked. It starts anew from there.
  TreeSelection take();

  void watch(Poller& poller) const { poller.watch(events_.get(), POLLIN); }
  void pump(const Poller& poller);

 private:
  Expected<Value> start(const Value& argument);
  std::string_view survey();
  void read_events();
  void note(const std::string& path, bool whole);
  /// A write through a shared mapping raises no event.
  void note_mapped_files();
  void watch_folders(const std::string& path);
  /// Watches the folders that are new, and looks for changes that the names alone do not tell.
  void examine(const std::string& path, const TreeSelection& selection);
  /// From now on it is not known what has changed.
  void give_up();

  std::optional<OwnFiles> own_;
  /// Open while it is known what has changed.
  Fd events_;
  std::map<int, std::string> folders_;
  TreeSelection changed_;
  std::size_t count_ = 0;
  /// When changes were last taken, as file times count.
  std::chrono::nanoseconds since_{};
};

}  // namespace cloche::agent
