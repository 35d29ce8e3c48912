#include "base/errors.h"

#include <system_error>

namespace cloche {

Error system_error(int code, std::string_view what) {
  return Error{cat(what, ": ", std::generic_category().message(code)), code};
}

}  // namespace cloche
