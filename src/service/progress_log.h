// The form in which a running sandbox's progress is appended to a file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cloche/error.h"

namespace cloche::service {

std::string log_entry_for(std::string_view progress);

struct ProgressLog {
  std::vector<std::string> entries;
  /// Of the entries that are whole. What follows them is one that a kill has cut short.
  std::size_t size = 0;
};
/// Reads untrusted bytes. It is an error if any entry but the last is damaged.
Expected<ProgressLog> read_progress_log(std::string_view bytes);

}  // namespace cloche::service
