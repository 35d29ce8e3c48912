#pragma once

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche::agent {

/// Gives the kernel of a restored machine the `entropy` and `time_ns` of the request `wake`.
Expected<void> refresh_kernel(const Value& argument);

}  // namespace cloche::agent
