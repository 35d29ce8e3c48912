// Large files that are mostly zeros, as a machine's memory and disk are.
#pragma once

#include <cstdint>
#include <string>

#include "cloche/error.h"
#include "wire/bytes.h"

namespace cloche {

Expected<std::uint64_t> size_of(int file);
Expected<void> write_at(int file, std::uint64_t offset, std::string_view data);

/// Adds the file's size and its compressed pieces to `out`, but for those that are all zeros.
Expected<void> pack_sparse_file(int file, std::string& out);

/// Fills the empty `file` from untrusted bytes. It takes what it writes off `budget`, and fails
/// with code EFBIG before it would write more.
Expected<void> unpack_sparse_file(ByteReader& from, int file, std::uint64_t& budget);

/// Fills the empty file `to`, with holes for the zeros.
Expected<void> copy_sparse_file(int from, int to);

}  // namespace cloche
