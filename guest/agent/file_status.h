#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche::agent {

/// Gives what `stat` answers, and `list` for each entry. It does not follow a link.
class FileDescriber {
 public:
  /// With `details` it adds the owner, the group, a link's target and the exact time.
  explicit FileDescriber(bool details);
  Expected<Value> operator()(const std::string& path) const;

 private:
  using Names = std::map<std::uint64_t, std::string>;

  bool details_;
  Names users_;
  Names groups_;
};

}  // namespace cloche::agent
