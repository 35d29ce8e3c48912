#pragma once

#include <linux/fuse.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche::agent {

/// Sends the host one request of broker/mounts.h, and waits. An error has an errno.
using AskHost = std::function<Expected<Value>(const Value&)>;

/// One of the host's mounts. Its paths are empty for the mount itself, and else "/name/name".
class RemoteTree {
 public:
  struct Item {
    std::string name;
    std::uint32_t mode = 0;
    std::uint64_t inode = 0;
  };

  RemoteTree(std::string mount, AskHost ask) : mount_(std::move(mount)), ask_(std::move(ask)) {}

  /// The mounts within this one, each with whether it is a file. They need a place to be on, so
  /// they and the folders above them exist whether or not the host has them.
  void set_inner(std::map<std::string, bool> inner) { inner_ = std::move(inner); }

  Expected<Value> ask(const char* operation, const std::string& path, Value::Map more = {}) const;
  Expected<fuse_attr> attributes(const std::string& path) const;
  /// With "." and "..".
  Expected<std::vector<Item>> list(const std::string& path) const;

 private:
  /// The names in the folder `path` that lead to inner mounts, each with its type.
  std::map<std::string, std::uint32_t> ways_in(const std::string& path) const;

  std::string mount_;
  AskHost ask_;
  std::map<std::string, bool> inner_;
};

}  // namespace cloche::agent
