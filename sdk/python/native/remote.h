// What cloche._remote shares with local sessions: the checks of keywords, and the values.
#pragma once

#include "interpreter.h"

namespace cloche::python {

void bind_remote(nb::module_& module);

}  // namespace cloche::python
