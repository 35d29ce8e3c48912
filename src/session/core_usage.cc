#include "cloche/session.h"

namespace cloche {

Usage Session::usage() const { return {}; }

}  // namespace cloche
