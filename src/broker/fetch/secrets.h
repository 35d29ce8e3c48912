#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cloche/options.h"
#include "http/host_pattern.h"
#include "http/message.h"

namespace cloche {

/// Pairs of a text and its replacement.
using Substitutions = std::vector<std::pair<std::string, std::string>>;

/// Replaces in one pass, the longest match first. False, with `text` cleared, if the result would
/// be longer than `limit`.
bool substitute(std::string& text, const Substitutions& substitutions, std::uint64_t limit);

/// Keeps secrets on the host: a guest holds placeholders, which become the values on the way out.
class Secrets {
 public:
  static Expected<Secrets> parse(const std::map<std::string, Secret>& secrets);

  /// By name, for the guest's environment. Each depends on its name alone, so it survives a
  /// restore, and no URL, form or JSON encoding changes it.
  std::map<std::string, std::string> placeholders() const;
  bool has_any_for(const Destination& destination) const;

  /// Swaps in the secrets that are for `destination`, the server that will really be connected to:
  /// in the target, headers, Basic credentials and body. Returns what to `substitute` in all that
  /// comes back, to swap every secret out again. Fails if the body grows past `limit`, or if a
  /// value cannot be in a header.
  Expected<Substitutions> swap_in(const Destination& destination, HttpRequest& request,
                                  std::uint64_t limit) const;
  /// From each value, in each encoding that it is sent in, to its placeholder.
  Substitutions outward() const;

 private:
  struct Entry {
    std::string name;
    std::string placeholder;
    std::string value;
    std::vector<HostPattern> hosts;

    bool is_for(const Destination& destination) const;
  };

  /// From placeholders to values in one encoding.
  Substitutions inward(const Destination& destination,
                       std::string (*encode)(std::string_view)) const;

  std::vector<Entry> entries_;
};

}  // namespace cloche
