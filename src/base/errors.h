#pragma once

#include <cerrno>
#include <string>

#include "base/text.h"
#include "cloche/error.h"

namespace cloche {

/// An error whose message is the pieces, joined.
template <typename... Pieces>
Error fail(const Pieces&... pieces) {
  return Error{cat(pieces...)};
}

/// "`what`: " and the description of `code`.
Error system_error(int code, std::string_view what);

/// The same for the current errno.
template <typename... Pieces>
Error errno_error(const Pieces&... pieces) {
  const int code = errno;
  return system_error(code, cat(pieces...));
}

}  // namespace cloche

/// Returns the error of an `Expected`, if it holds one.
#define CLOCHE_TRY(expression)                       \
  do {                                               \
    if (auto&& checked_ = (expression); !checked_) { \
      return checked_.error();                       \
    }                                                \
  } while (false)

/// Evaluates to the content of an `Expected`, or returns its error.
#define CLOCHE_TAKE(expression)   \
  __extension__({                 \
    auto&& taken_ = (expression); \
    if (!taken_) {                \
      return taken_.error();      \
    }                             \
    *std::move(taken_);           \
  })
