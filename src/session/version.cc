#include "cloche/session.h"

namespace cloche {

std::string_view version() { return CLOCHE_VERSION; }

}  // namespace cloche
