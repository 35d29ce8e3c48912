#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "child.h"
#include "wire/streams.h"

namespace cloche::agent {

/// Commands that run in the background, with their input and output on streams.
class Commands {
 public:
  Commands(Channel& host, Streams& streams, const Environment& environment)
      : host_(host), streams_(streams), environment_(environment) {}

  /// Nothing if `operation` is not about commands.
  std::optional<Expected<Value>> answer(std::string_view operation, const Value& argument);
  /// Tells the host, if that was a command.
  void reaped(pid_t pid, int wait_status);

 private:
  struct Running {
    /// The master side, if it has a terminal.
    Fd terminal;
    bool last = false;
  };

  Expected<Value> spawn(const Value& argument);
  Expected<Value> signal(const Value& argument);
  Expected<Value> resize(const Value& argument);

  Channel& host_;
  Streams& streams_;
  const Environment& environment_;
  std::map<pid_t, Running> running_;
};

}  // namespace cloche::agent
