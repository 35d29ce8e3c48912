#pragma once

#include <cerrno>
#include <cstring>
#include <string_view>

namespace cloche {

/// The errno that a guest's failure names, such as "ENOENT", or 0.
inline int errno_named(std::string_view name) {
  for (int code = 1; code <= EHWPOISON; ++code) {
    if (const char* known = ::strerrorname_np(code); known != nullptr && name == known) {
      return code;
    }
  }
  return 0;
}

}  // namespace cloche
