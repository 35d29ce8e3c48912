#pragma once

#include <optional>
#include <string>

#include "cloche/value.h"

namespace cloche::wasm {

/// Notes the cell of a fresh sandbox's `run` frame. If it was among this process's latest, returns
/// the payload of the CLOCHE_FRAME_PREPARE for it.
std::optional<std::string> preparation_for(const Value& run);

}  // namespace cloche::wasm
