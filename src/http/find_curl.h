#pragma once

#include "http/curl.h"

namespace cloche {

/// For `Curl::load`: the host's library. A portable build replaces this, and gives its own.
Expected<Curl> find_curl();

}  // namespace cloche
