// A guest's answer to a request: `[true, value]`, or `[false, {name, message}]`.
#pragma once

#include <optional>
#include <utility>

#include "cloche/value.h"

namespace cloche {

struct GuestAnswer {
  bool ok = false;
  Value content;

  /// Nothing if `answer` has another shape.
  static std::optional<GuestAnswer> unpack(Value answer) {
    auto* parts = answer.get<Value::List>();
    if (parts == nullptr || parts->size() != 2) {
      return std::nullopt;
    }
    return GuestAnswer{parts->front().flag(), std::move(parts->back())};
  }
};

}  // namespace cloche
