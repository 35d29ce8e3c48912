#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cloche/error.h"
#include "cloche/session.h"
#include "doors/cli/repl_input.h"

namespace cloche::cli {

/// Line editing, history and completion on a terminal. It loads libedit when it is opened, so that
/// the other commands do not pay for that.
class Editor {
 public:
  /// Gets the line up to the cursor, and its length in code points.
  using Completer = std::function<Completions(const std::string&, std::size_t)>;

  /// `input` must outlive it. With no `history_file`, history lasts for this run alone.
  static Expected<std::unique_ptr<Editor>> open(Input& input, std::string history_file,
                                                Completer completer);
  virtual ~Editor() = default;

  /// A line without its line break. Nothing on Ctrl-D or Ctrl-C.
  virtual std::optional<std::string> read_line(const std::string& prompt) = 0;
  virtual void remember(const std::string& line) = 0;
};

// clang-format off
#define CLOCHE_LIBEDIT_FUNCTIONS(X)                                                     \
  X(el_init) X(el_end) X(el_set) X(el_gets) X(el_line) X(el_insertstr) X(el_deletestr) \
  X(el_resize) X(el_source) X(history_init) X(history_end) X(history)
// clang-format on

/// One of those in the host's libedit, or null. A portable build replaces this, and gives its own.
void* find_in_libedit(const char* name);

}  // namespace cloche::cli
