// Any value as one that JSON holds exactly, and back. docs/rpc.md describes the encoding.
#pragma once

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche::rpc {

Value to_exact_json(Value value);
Expected<Value> from_exact_json(Value json);

}  // namespace cloche::rpc
