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

}  // namespace cloche::cli
