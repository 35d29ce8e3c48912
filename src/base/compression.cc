#include "base/compression.h"

#include <zstd.h>

#include <memory>

#include "base/errors.h"

namespace cloche {

Expected<std::string> compress(std::string_view data) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) {
    return system_error(ENOMEM, "cannot compress");
  }
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const std::size_t bound = ZSTD_compressBound(data.size());
  // Left uninitialised, the part that is not needed is never touched.
  const auto buffer = std::make_unique_for_overwrite<char[]>(bound);
  const std::size_t size =
      ZSTD_compress2(context.get(), buffer.get(), bound, data.data(), data.size());
  if (ZSTD_isError(size) != 0) {
    return fail("cannot compress: ", ZSTD_getErrorName(size));
  }
  return std::string(buffer.get(), size);
}

Expected<std::string> decompress(std::string_view frame, std::uint64_t limit) {
  const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  // Each block of 128 KiB takes at least four bytes, so a short frame cannot claim a large size.
  if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN ||
      size / ZSTD_BLOCKSIZE_MAX > frame.size() / 4 ||
      ZSTD_findFrameCompressedSize(frame.data(), frame.size()) != frame.size()) {
    return fail("a part of it is not a zstd frame");
  }
  if (size > limit) {
    return Error{cat("it unpacks to more than ", describe_size(limit)), EFBIG};
  }
  std::string data(size, '\0');
  if (const std::size_t made = ZSTD_decompress(data.data(), size, frame.data(), frame.size());
      made != size) {
    return fail("a part of it does not unpack: ", ZSTD_getErrorName(made));
  }
  return data;
}

}  // namespace cloche
