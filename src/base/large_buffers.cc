#include "base/large_buffers.h"

#include <sys/mman.h>

#include <cstdint>
#include <utility>

namespace cloche {
namespace {

constexpr std::size_t kHugePage = 2 << 20;

}  // namespace

std::size_t prefer_huge_pages(std::span<char> range) {
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(range.data()) % kHugePage;
  if (range.size() >= before + kHugePage) {
    ::madvise(range.data() + before, (range.size() - before) / kHugePage * kHugePage,
              MADV_HUGEPAGE);
  }
  return before;
}

void reserve_large(std::string& buffer, std::size_t capacity) {
  if (capacity <= buffer.capacity() || capacity < kHugePage) {
    buffer.reserve(capacity);
    return;
  }
  std::string larger;
  larger.reserve(capacity);
  prefer_huge_pages({larger.data(), capacity});
  larger += buffer;
  buffer = std::move(larger);
}

std::string copy_large(std::string_view bytes) {
  if (bytes.size() < kHugePage) {
    return std::string(bytes);
  }
  std::string copy;
  reserve_large(copy, bytes.size());
  copy += bytes;
  return copy;
}

}  // namespace cloche
