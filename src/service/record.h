// All that is known of a sandbox or a snapshot, apart from its content.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cloche/options.h"
#include "policy/network_rules.h"
#include "policy/offer.h"
#include "policy/traits.h"
#include "service/moment.h"

namespace cloche::service {

/// It holds what a client asked for, and no authority: the offer of the day is applied to it each
/// time that a computer starts.
struct Record {
  static constexpr std::size_t kIdLength = 20;

  std::string id;
  /// Whose it is. No other door finds it. The first release had one door, whose name is empty.
  std::string door;
  /// The client's own name for it, in a door that has such names.
  std::string name;
  /// What its door needs to remember, and nothing else reads.
  std::map<std::string, std::string> notes;
  std::string template_name;
  /// Of a snapshot: the sandbox that it was taken of.
  std::string source;

  Tier tier = kHostProgramsTier;
  std::string image;
  /// In bytes. 0 until a computer has started: all that the operator allows.
  std::uint64_t memory = 0;
  std::uint64_t disk = 0;
  /// Of a stored copy: how much of `disk` its sandbox has added to its mounts.
  std::uint64_t quota_used = 0;
  std::map<std::string, std::string> env;
  /// Where commands start. Empty: in the home folder.
  std::string directory;
  std::map<std::string, std::string> metadata;
  NetworkRules network;

  bool auto_pause = false;
  /// Unset: the client did not say.
  std::optional<bool> auto_pause_memory;
  bool auto_resume = false;
  /// A pause keeps nothing: it resumes as the snapshot `template_name`, or new if that is empty.
  bool disposable = false;
  /// These three are in seconds. The operator's idle timeout holds too.
  std::uint32_t timeout = 300;
  std::optional<std::uint32_t> idle_timeout;
  std::optional<std::uint32_t> paused_retention;

  /// For the sandbox's commands and files, for its ports, and for the host names of those ports.
  std::string access_token, traffic_token, host_key;

  Moment started = 0;
  /// Of a paused sandbox: when it was paused.
  Moment ends = 0;
  bool paused = false;
  /// Whether what is stored has processes and variables, beside files.
  bool has_memory = false;
  /// Of a stored copy: its sandbox has resumed since, and so may have gone beyond it.
  bool resumed = false;
  /// When it last went back to its stored copy, if it has not been paused since.
  std::optional<Moment> recovered;

  /// Empty if there is no such note.
  std::string note(const std::string& key) const;
  /// Gives it a new id and new tokens, as of now.
  void make_distinct();
  /// What a snapshot that is taken of this sandbox now has from it. It has no id yet.
  Record for_snapshot() const;
  /// When a paused sandbox is to be deleted.
  std::optional<Moment> expiry() const;

  /// The resolved options that `offer` gives it.
  Expected<Options> within(const Offer& offer) const;

  /// The stored form.
  Value to_value() const;
  static Expected<Record> read(Value stored);
};

/// The form that records keep, in which `internet` has no part.
Value to_value(const NetworkRules& rules);
Expected<NetworkRules> read_network_rules(const Value& stored);

/// Later at each call, so that lists keep the order in which things were made.
Moment distinct_now();

/// A random UUID, for clients that take no other form of id.
std::string random_uuid();

/// Sandboxes share all of them.
std::uint32_t cpu_count();

}  // namespace cloche::service
