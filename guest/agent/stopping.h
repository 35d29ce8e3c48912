#pragma once

namespace cloche::agent {

/// Stops every other process of the sandbox, or lets them all go on. With `in_order` it takes
/// longer, and no shell sees its job stop, which would make it take its terminal back.
void set_others_stopped(bool stopped, bool in_order);

}  // namespace cloche::agent
