#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace cloche::agent {

/// The kernel names a file by a number, and the host by its path. This keeps the two together.
class Nodes {
 public:
  struct Node {
    std::string path;
    /// The S_IFMT bits, which the kernel does not let change.
    std::uint32_t type = 0;
    std::uint64_t lookups = 0;
    std::uint64_t opens = 0;
    /// False once its path is another's, or nobody's.
    bool is_named = true;
    /// It was removed while open, and is kept under a name of ours until it is closed.
    bool is_hidden = false;
  };

  explicit Nodes(std::uint32_t root_type);

  /// Null if there is none.
  Node* find(std::uint64_t number);
  Node* find(const std::string& path);

  /// Counts one more lookup of `path`, and returns its number.
  std::uint64_t look_up(const std::string& path, std::uint32_t type);
  void forget(std::uint64_t number, std::uint64_t lookups);

  /// These follow what has been done on the host.
  void removed(const std::string& path);
  void renamed(const std::string& from, const std::string& to);

 private:
  std::map<std::uint64_t, Node> nodes_;
  std::map<std::string, std::uint64_t> numbers_;
  std::uint64_t last_number_ = 0;
};

}  // namespace cloche::agent
