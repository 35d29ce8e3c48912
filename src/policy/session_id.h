// The ids that sessions have on a server.
#pragma once

#include <string>

#include "base/crypto.h"

namespace cloche {

inline std::string new_session_id() {
  constexpr std::size_t kBytes = 16;
  return random_hex(kBytes);
}

}  // namespace cloche
