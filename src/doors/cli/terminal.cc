#include "doors/cli/terminal.h"

#include <unistd.h>

#include <utility>

#include "base/fd.h"
#include "base/text.h"

namespace cloche::cli {
namespace {

constexpr std::size_t kLongestSequence = 64;

/// The length of the harmless sequence that `text` starts with; 0 if it is not one; or npos if
/// that is not known yet.
std::size_t harmless_sequence(std::string_view text) {
  if (std::string_view("\r\b\a").find(text[0]) != std::string_view::npos) {
    return 1;
  }
  if (!std::string_view("\x1b[").starts_with(text.substr(0, 2))) {
    return 0;
  }
  const std::size_t end = text.find_first_not_of("0123456789;:", 2);
  if (end == std::string_view::npos) {
    return text.size() < kLongestSequence ? end : 0;
  }
  return std::string_view("mKGCD").find(text[end]) != std::string_view::npos ? end + 1 : 0;
}

}  // namespace

GuestOutput::GuestOutput(int fd) : GuestOutput(fd, ::isatty(fd) != 0) {}

Expected<void> GuestOutput::write(std::string_view bytes) {
  if (!is_terminal_) {
    return write_all(fd_, bytes);
  }
  const std::string joined = std::exchange(pending_, {}).append(bytes);
  std::string shown;
  for (std::string_view rest = joined; !rest.empty();) {
    const std::size_t harmless = harmless_sequence(rest);
    if (harmless == std::string_view::npos) {
      pending_ = rest;
      break;
    }
    const std::string_view piece =
        rest.substr(0, harmless > 0 ? harmless : rest.find_first_of("\x1b\r\b\a", 1));
    shown += harmless > 0 ? std::string(piece) : printable(piece);
    rest.remove_prefix(piece.size());
  }
  return write_all(fd_, shown);
}

void report_error(const Result& result) {
  std::string text;
  if (result.error) {
    const GuestError& error = *result.error;
    text = error.traceback;
    if (!text.empty() && !text.ends_with('\n')) {
      text += '\n';
    }
    if (result.status != Status::kError && (text.empty() || result.status == Status::kTimeout)) {
      text += cat("cloche: ", error.message, '\n');
    }
    if (!error.hint.empty()) {
      text += cat("Hint: ", error.hint, '\n');
    }
  }
  if (result.state == State::kRolledBack) {
    text += "cloche: the session is back to how it was before this call\n";
  }
  static_cast<void>(GuestOutput(STDERR_FILENO).write(to_valid_utf8(text)));
}

}  // namespace cloche::cli
