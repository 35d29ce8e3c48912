// A saved machine as bytes, and the parts that those bytes name.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tiers/machine/machine.h"

namespace cloche {

/// Compresses its files, and keeps its parts in the state folder of `options`. With `with_parts`
/// the bytes hold those too, and so open on another host.
Expected<std::string> pack_machine(const SavedMachine& saved, const Options& options,
                                   bool with_parts = false);

/// Reads untrusted bytes. Files that are larger than the memory and disk of `options` allow for
/// are refused before they are unpacked.
Expected<std::shared_ptr<const SavedMachine>> unpack_machine(std::string_view bytes,
                                                             const Options& options);

/// The hash of the image that untrusted bytes name. It unpacks nothing.
Expected<std::string> image_of_packed_machine(std::string_view bytes);

}  // namespace cloche
