// What the fuzz targets share.
#pragma once

#include <sys/mman.h>
#include <sys/socket.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <tuple>

#include "base/crypto.h"
#include "base/fd.h"

namespace cloche::fuzz {

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

/// Takes the next piece of a stream. The input's own bytes choose where it is cut.
inline std::string_view take_piece(std::string_view& input) {
  const std::string_view piece =
      input.substr(0, 1 + static_cast<unsigned char>(input.front()) % 32);
  input.remove_prefix(piece.size());
  return piece;
}

inline std::string_view take_line(std::string_view& input, char end = '\n') {
  const std::string_view line = input.substr(0, input.find(end));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

inline Fd file_holding(std::string_view content) {
  Fd file(::memfd_create("input", MFD_CLOEXEC));
  require(write_all(file.get(), content) && ::lseek(file.get(), 0, SEEK_SET) == 0);
  return file;
}

/// Gives `content` and then ends. What is written to it waits unread in `peer`.
struct FinishedSocket {
  explicit FinishedSocket(std::string_view content) {
    std::tie(socket, peer) = *socket_pair();
    // No more than its buffer holds.
    require(write_all(peer.get(), content.substr(0, 64 << 10)) &&
            ::shutdown(peer.get(), SHUT_WR) == 0);
  }
  Fd socket;
  Fd peer;
};

struct TemporaryFolder {
  TemporaryFolder() { std::filesystem::create_directory(path); }
  ~TemporaryFolder() { std::filesystem::remove_all(path); }
  const std::filesystem::path path =
      std::filesystem::canonical(std::filesystem::temp_directory_path()) /
      ("fuzz-" + random_hex(8));
};

}  // namespace cloche::fuzz
