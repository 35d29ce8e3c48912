// Tenants' keys, as files in a folder. docs/reference/tenants.md describes the format.
#pragma once

#include <string>
#include <vector>

#include "policy/offer.h"
#include "service/caps.h"

namespace cloche::service {

/// The part of the state folder that holds them, unless the operator names another folder.
inline constexpr const char* kKeysFolder = "keys";

/// What a tenant may have of the server's offer. It names things, and holds no secret's value.
struct KeyGrants {
  /// An empty list stands for all that the server has.
  std::vector<Tier> tiers = {};
  std::vector<std::string> images = {}, hosts = {}, packages = {};
  /// An empty list stands for none of these. A secret is "[AS:]NAME[=HOST]", and a mount its path
  /// in the guest.
  std::vector<std::string> secrets = {}, mounts = {};
  bool has_network = true;
  /// Whether it may call the tools of the server's `--config`.
  bool has_mcp_tools = false;

  bool operator==(const KeyGrants&) const = default;

  /// Finds what no server could grant.
  Expected<void> check() const;
  /// What both this and `server` allow. It adds a line to `withheld` for each thing that this names
  /// and the server lacks. It is an error if no sandbox would be left to have.
  Expected<Offer> within(const Offer& server, std::vector<std::string>& withheld) const;
};

struct Key {
  std::string tenant;
  /// Of the key's text, which is nowhere stored. The text is random, so the hash needs no salt.
  std::string sha256 = {};
  std::string created = {};
  Quotas quotas = {};
  KeyGrants grants = {};

  bool operator==(const Key&) const = default;
  /// The stored form.
  Value to_value() const;
};

/// Any number of processes may use one folder at once.
class KeyFolder {
 public:
  struct Content {
    /// In the order of their tenants.
    std::vector<Key> keys;
    /// One for each file that is no key.
    std::vector<Error> faults;
  };

  /// `folder`, unless that is empty, and else the one in the state folder.
  static Expected<KeyFolder> open(const std::string& folder, const std::string& state_dir);
  const std::string& path() const { return path_; }

  /// Makes the key's text, stores its hash with the rest of `key`, and returns the text.
  Expected<std::string> create(Key key) const;
  Expected<void> revoke(const std::string& tenant) const;
  Expected<Content> read() const;

 private:
  explicit KeyFolder(std::string path) : path_(std::move(path)) {}
  Expected<std::string> file_of(const std::string& tenant) const;

  std::string path_;
};

/// Some releases of E2B's SDKs take a key of no other shape.
std::string random_key();

}  // namespace cloche::service
