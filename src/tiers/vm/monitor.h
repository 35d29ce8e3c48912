#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/spin.h"
#include "cloche/value.h"

namespace cloche::vm {

/// The host's end of QMP, QEMU's control protocol. What QEMU says is untrusted.
class Monitor {
 public:
  explicit Monitor(Fd socket) : socket_(std::move(socket)) {}

  /// Waits until the command is done.
  Expected<void> execute(std::string_view command, Value::Map arguments = {});

 private:
  Expected<Value> next_message(Clock::time_point deadline);

  Fd socket_;
  std::string unread_;
  std::int64_t last_id_ = 0;
};

}  // namespace cloche::vm
