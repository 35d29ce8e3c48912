#include "base/compression.h"

#include <zstd.h>

#include <atomic>
#include <memory>

#include "base/errors.h"
#include "base/large_buffers.h"

namespace cloche {

namespace {

/// Borrows the process's spare context, or makes one. Making one asks the processor what it can do,
/// which in a virtual machine takes longer than packing a small part.
template <typename Context, Context* (*Make)(), std::size_t (*Free)(Context*)>
class Borrowed {
 public:
  Borrowed() : context_(spare().exchange(nullptr)) {
    context_ = context_ != nullptr ? context_ : Make();
  }
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { Free(spare().exchange(context_)); }
  Context* get() const { return context_; }

 private:
  static std::atomic<Context*>& spare() {
    static std::atomic<Context*> context = nullptr;
    return context;
  }

  Context* context_;
};

}  // namespace

Expected<std::string> compress(std::string_view data) {
  const Borrowed<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx> context;
  if (context.get() == nullptr) {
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
  const Borrowed<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx> context;
  if (context.get() == nullptr) {
    return system_error(ENOMEM, "cannot unpack");
  }
  std::string data;
  reserve_large(data, size);
  data.resize(size);
  if (const std::size_t made =
          ZSTD_decompressDCtx(context.get(), data.data(), size, frame.data(), frame.size());
      made != size) {
    return fail("a part of it does not unpack: ", ZSTD_getErrorName(made));
  }
  return data;
}

}  // namespace cloche
