#pragma once

#include "broker/service.h"

namespace cloche {

/// The `stdin` service: one read of `fd` (-1: the input is empty), of at most `wanted` bytes.
Action plan_stdin(int fd, const Value& wanted);

}  // namespace cloche
