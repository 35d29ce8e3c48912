// The large, sparse files of a virtual machine. Nothing here moves a position that others rely on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "cloche/options.h"
#include "tiers/machine/sparse_file.h"

namespace cloche::vm {

constexpr std::uint64_t round_up(std::uint64_t number, std::uint64_t unit) {
  return (number + unit - 1) / unit * unit;
}

/// A file with no name that is one hole of `size` bytes.
Expected<Fd> make_sparse_file(const Options& options, std::uint64_t size);

/// All that has been written to a fixed file, through a descriptor that shares its position.
Expected<std::string> read_written(int fixed_file);

/// The same file, for one who must not be able to change it.
Expected<Fd> reopen_read_only(int file);

/// Writes the pages of `data` that are not all zeros, where `file` has a hole.
Expected<void> write_sparsely(int file, std::uint64_t offset, std::string_view data);

/// Copies to the same places in `to` the data of `from`, but for its holes and for the blocks of
/// `block_size` bytes whose numbers are `replaced`.
Expected<void> copy_unreplaced(int from, int to, std::uint64_t block_size,
                               const std::vector<bool>& replaced);

}  // namespace cloche::vm
