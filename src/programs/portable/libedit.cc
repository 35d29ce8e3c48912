// The libedit that a portable build carries, in place of the host's.
#include <histedit.h>

#include <string_view>

#include "doors/cli/repl_editor.h"

namespace cloche::cli {

void* find_in_libedit(const char* wanted) {
#define CLOCHE_OFFER(name)                   \
  if (std::string_view(wanted) == #name) {   \
    return reinterpret_cast<void*>(&::name); \
  }
  CLOCHE_LIBEDIT_FUNCTIONS(CLOCHE_OFFER)
#undef CLOCHE_OFFER
  return nullptr;
}

}  // namespace cloche::cli
