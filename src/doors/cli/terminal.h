// Shows a guest's output and errors to the person at the command line.
#pragma once

#include <string>
#include <string_view>

#include "cloche/result.h"

namespace cloche::cli {

/// Passes one of the guest's streams to ours. A file or pipe gets the exact bytes. A terminal gets
/// text, colours and movement within a line, but no sequence that could set its clipboard or title,
/// make it type an answer, or rewrite earlier lines.
class GuestOutput {
 public:
  GuestOutput(int fd, bool is_terminal) : fd_(fd), is_terminal_(is_terminal) {}
  explicit GuestOutput(int fd);

  /// `bytes` must not end within a UTF-8 character.
  Expected<void> write(std::string_view bytes);

 private:
  int fd_;
  bool is_terminal_;
  /// An escape sequence that is harmless so far, and not complete.
  std::string pending_;
};

/// Prints the traceback, the cause and the hint of a call that did not end well, on standard error.
void report_error(const Result& result);

}  // namespace cloche::cli
