#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "cloche/value.h"

namespace cloche::agent {

/// The host's requests about files. An error carries its errno.
class Files {
 public:
  /// Nothing if `operation` is not about files.
  std::optional<Expected<Value>> answer(std::string_view operation, const Value& argument);

 private:
  Expected<Value> write(const std::string& path, const Value& argument);

  /// Files that are being written, each under a temporary name until its last piece comes.
  struct Upload {
    std::string temporary;
    Fd file;
  };
  std::map<std::string, Upload> uploads_;
};

}  // namespace cloche::agent
