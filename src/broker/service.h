#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "cloche/result.h"
#include "cloche/tables.h"
#include "cloche/tool.h"

namespace cloche {

/// A guest's request that the broker has checked, and that has had no effect yet. The session
/// records it, pauses if it must, and then performs it.
struct Action {
  /// Does the work, and answers. It owns all that it uses, since it may outlive its session.
  std::function<void(const Reply&)> perform = {};
  /// `perform` may block, so it gets a thread. It should end soon after `Reply::cancelled`.
  bool blocking = false;
  /// Set if `perform` can change something outside the sandbox.
  std::optional<Effect> effect = {};
  /// Set if a person must agree first; there is then nothing to perform yet.
  std::optional<Pending> approval = {};
  /// Set if `perform` appends to a file, so that a second try would write the data twice.
  bool appends = false;
  /// If it is set, the answer goes through it on its way to a guest that has these libraries. It
  /// gives nothing for one that is to go as it is. Any thread may call it.
  std::function<Expected<std::optional<Value>>(const Value&, Libraries)> adapt = {};
  /// For those who watch: a tool's arguments, which `perform` takes away.
  std::shared_ptr<const ToolCall> arguments = {};
  /// For those who watch: what a request that only fails would have done.
  std::optional<Effect> refused = {};
};

/// An action that only fails.
inline Action refuse(Failure failure) {
  return {.perform = [failure = std::move(failure)](const Reply& reply) { reply.reject(failure); }};
}

}  // namespace cloche
