// The computers of the tiers. `options` are resolved, and `from` is null for a new one.
#pragma once

#include <memory>

#include "session/computer/computer.h"
#include "session/computer/saved_computer.h"

namespace cloche::computer {

Expected<std::shared_ptr<Computer>> start_native_computer(Options options,
                                                          const SavedComputer* from,
                                                          std::span<const std::string> progress);
Expected<std::shared_ptr<Computer>> start_wasm_computer(Options options, const SavedComputer* from,
                                                        std::span<const std::string> progress);

}  // namespace cloche::computer
