#pragma once

#include "cloche/value.h"

namespace cloche::agent {

/// The answer to the request `usage`: the bytes of `memory` and `disk` that are in use now.
Value measure_usage();

}  // namespace cloche::agent
