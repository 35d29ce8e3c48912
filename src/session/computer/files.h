#pragma once

#include "session/computer/computer.h"

namespace cloche::computer {

/// A computer's methods for files, which are the same requests to the guest on every tier.
class ComputerWithFiles : public Computer {
 public:
  Expected<FileStatus> stat(std::string_view path) override;
  Expected<std::vector<FileStatus>> list(std::string_view path) override;
  Expected<std::string> read(std::string_view path, std::uint64_t offset,
                             std::uint32_t size) override;
  Expected<void> write(std::string_view path, std::uint64_t offset, std::string_view data) override;
  Expected<void> make_directory(std::string_view path) override;
  Expected<void> move(std::string_view path, std::string_view to) override;
  Expected<void> remove(std::string_view path) override;

 protected:
  /// Makes a request of the guest. The answer is not to be trusted.
  virtual Expected<Value> ask(std::string_view operation, Value argument) = 0;
  /// The same for one about `path`, which has no value.
  Expected<void> change(std::string_view operation, std::string_view path,
                        Value::Map argument = {});
};

}  // namespace cloche::computer
