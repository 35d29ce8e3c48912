#include "tiers/image/file_range.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/errors.h"
#include "base/process.h"
#include "tiers/image/build_program.h"

namespace cloche::image {
namespace {

constexpr std::uint64_t kPiece = 1 << 20;

/// The program that reads this file's format, or nothing.
std::string decompressor_of(int file) {
  std::array<char, 4> start{};
  if (::pread(file, start.data(), start.size(), 0) < 0) {
    return "";
  }
  const std::string_view magic(start.data(), start.size());
  return magic.starts_with("\x1f\x8b\x08") ? "gzip" : magic == "\x28\xb5\x2f\xfd" ? "zstd" : "";
}

}  // namespace

Expected<FileRange> whole_file(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) {
    return errno_error("cannot measure a file");
  }
  return FileRange{fd, 0, static_cast<std::uint64_t>(status.st_size)};
}

Expected<std::string> read_range(const FileRange& range) {
  std::string data(range.size, '\0');
  for (std::size_t done = 0; done < data.size();) {
    const ssize_t count = ::pread(range.fd, data.data() + done, data.size() - done,
                                  static_cast<off_t>(range.offset + done));
    if (count <= 0) {
      return count < 0 ? errno_error("cannot read") : fail("it is cut short");
    }
    done += count;
  }
  return data;
}

Expected<void> copy_range(const FileRange& range, int to) {
  for (std::uint64_t done = 0; done < range.size; done += kPiece) {
    const FileRange piece{range.fd, range.offset + done, std::min(kPiece, range.size - done)};
    CLOCHE_TRY(write_all(to, CLOCHE_TAKE(read_range(piece))));
  }
  return {};
}

Expected<Fd> scratch_file(const std::string& folder) {
  std::string path = folder + "/.scratch-XXXXXX";
  Fd file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) {
    return errno_error("cannot make a file in ", quote(folder));
  }
  ::unlink(path.c_str());
  return file;
}

Expected<Fd> spool(int source, std::uint64_t limit, const std::string& folder) {
  Fd file = CLOCHE_TAKE(scratch_file(folder));
  std::string piece(kPiece, '\0');
  for (std::uint64_t size = 0;;) {
    const ssize_t count = ::read(source, piece.data(), piece.size());
    if (count == 0) {
      return file;
    }
    if (count < 0 && errno != EINTR) {
      return errno_error("cannot read");
    }
    const std::string_view data(piece.data(), std::max<ssize_t>(count, 0));
    if ((size += data.size()) > limit) {
      return system_error(EFBIG, "cannot unpack");
    }
    CLOCHE_TRY(write_all(file.get(), data));
  }
}

Expected<Fd> decompressed(Fd file, std::uint64_t limit, const std::string& folder) {
  const std::string program = decompressor_of(file.get());
  if (program.empty()) {
    return file;
  }
  const std::string path = CLOCHE_TAKE(find_build_program(program));
  const Fd null = CLOCHE_TAKE(open_file("/dev/null", O_WRONLY));
  Pipe output = CLOCHE_TAKE(make_pipe());
  ::lseek(file.get(), 0, SEEK_SET);
  Process process = CLOCHE_TAKE(
      Process::start({{path, "-dc"}, {}, {file.get(), output.write.get(), null.get()}}));
  output.write.reset();
  Fd plain = CLOCHE_TAKE(spool(output.read.get(), limit, folder));
  if (process.wait() != 0) {
    return fail(program, " found it damaged");
  }
  return plain;
}

}  // namespace cloche::image
