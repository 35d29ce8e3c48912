#include "programs/worker/memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.h"
#include "base/fd.h"
#include "programs/worker/engine.h"
#include "programs/worker/link.h"
#include "tiers/wasm/layer.h"

namespace cloche::wasm {
namespace {

/// How much is compared at a time.
constexpr std::uint64_t kPage = 4096;
#ifdef __x86_64__
constexpr std::uint64_t kHostPage = 4096;
#else
/// 4, 16 or 64 KiB. Each part of an image is whole wasm pages, and so whole pages of any of these.
const std::uint64_t kHostPage = ::getpagesize();
#endif
/// Copying a page back costs a twentieth of faulting it in again, so up to this many stay resident.
const std::size_t kMostResidentPages = (4 << 20) / kHostPage;
constexpr int kMostWastefulResets = 8;

void check(bool done) {
  if (!done) {
    link::die("the host has no more memory for this sandbox", Ending::kOutOfMemory);
  }
}

void diff_page(std::uint64_t address, const char* now, const char* before,
               const std::function<void(const Patch&)>& visit) {
  constexpr std::size_t kBlock = 64;
  const auto same = [&](std::size_t at) { return std::memcmp(now + at, before + at, kBlock) == 0; };
  static_assert(kPage <= kLongestPatch);
  if (std::memcmp(now, before, kPage) == 0) {
    return;
  }
  for (std::size_t at = 0; at < kPage; at += kBlock) {
    const std::size_t start = at;
    while (at < kPage && !same(at)) {
      at += kBlock;
    }
    if (at > start) {
      visit({static_cast<std::uint32_t>(address + start), {now + start, at - start}});
    }
  }
}

Expected<Fd> open_base(const char* path, const Fd& layer, const ImageHeader& image) {
  Fd file = CLOCHE_TAKE(open_file(path != nullptr ? path : "", O_RDONLY));
  const ImageHeader base = CLOCHE_TAKE(read_image_header(file.get()));
  if (base.name() != CLOCHE_TAKE(read_layer_header(layer.get())).base()) {
    return fail("Cloche's files have changed since this program started; start it again");
  }
  if (base.is_layer() || base.read_only_address != image.read_only_address ||
      base.read_only_size != image.read_only_size) {
    return fail("the warm image does not match its base");
  }
  return file;
}

/// The read-only files are in `base` if that is open, and then `file` has no gap for them.
bool map_image(const Mapping& at, const ImageHeader& image, const Fd& file, const Fd& base,
               int protection) {
  const auto map = [&](std::uint64_t start, std::uint64_t end, int allowed, const Fd& from,
                       std::uint64_t offset) {
    return start == end ||
           ::mmap(at.base() + start, end - start, allowed, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                  from.get(), static_cast<off_t>(kImageMemoryOffset + offset)) != MAP_FAILED;
  };
  const std::uint64_t files = image.read_only_address;
  const std::uint64_t heap = files + image.read_only_size;
  return at.base() != nullptr && map(0, files, protection, file, 0) &&
         map(files, heap, PROT_READ, base ? base : file, files) &&
         map(heap, image.memory_size, protection, file, base ? files : heap);
}

}  // namespace

Memory::Memory(const ImageHeader& image, Mapping reserved, Mapping pristine)
    : image_(image),
      reserved_(std::move(reserved)),
      pristine_(std::move(pristine)),
      size_(image.memory_size) {}

Expected<Memory> Memory::open(const char* image_path, const char* base_path, std::uint64_t limit,
                              bool track) {
  const Fd file = CLOCHE_TAKE(open_file(image_path, O_RDONLY));
  const ImageHeader image = CLOCHE_TAKE(read_image_header(file.get()));
  const Fd base = image.is_layer() ? CLOCHE_TAKE(open_base(base_path, file, image)) : Fd();
  if (image.counted() > limit) {
    return fail("the memory limit of ", describe_size(limit), " is below the ",
                (image.counted() >> 20U) + 1, " MiB that this interpreter starts with");
  }

  Memory memory(image, Mapping(kMemoryReservation + kMemoryGuard), Mapping(image.memory_size));
  if (!map_image(memory.reserved_, image, file, base, track ? PROT_READ : PROT_READ | PROT_WRITE) ||
      !map_image(memory.pristine_, image, file, base, PROT_READ)) {
    return errno_error("cannot reserve 4 GiB of addresses for the guest (is `ulimit -v` set?)");
  }
  memory.allowed_ = limit + image.uncounted() + image.read_only_size;
  if (track) {
    memory.is_dirty_.resize(image.memory_size / kHostPage);
    // The fault handler appends to this, and must not allocate.
    memory.dirty_pages_.reserve(memory.is_dirty_.size());
  }
  return memory;
}

std::uint64_t Memory::private_bytes() const {
  return dirty_pages_.size() * kHostPage + (size_ - image_.memory_size);
}

void Memory::grow(std::uint64_t size) {
  check(size <= kMemoryReservation &&
        reserved_.protect(size_, size - size_, PROT_READ | PROT_WRITE));
  size_ = size;
}

bool Memory::is_read_only(std::uint64_t address) const {
  return address - image_.read_only_address < image_.read_only_size;
}

std::string_view Memory::readable(std::uint64_t address, std::uint64_t length) const {
  if (address > size_ || length > size_ - address) {
    link::die("the guest passed the host a pointer outside its memory");
  }
  return {base() + address, length};
}

std::span<char> Memory::writable(std::uint64_t address, std::uint64_t length) {
  readable(address, length);
  const std::uint64_t end = address + length;
  if (length > 0 && image_.read_only_size > 0 &&
      (is_read_only(address) || image_.read_only_address - address < length)) {
    link::die("the guest passed the host a pointer into its read-only files");
  }
  // The kernel's own writes would fail instead of faulting.
  if (length > 0) {
    make_dirty(address / kHostPage,
               std::min<std::uint64_t>((end + kHostPage - 1) / kHostPage, is_dirty_.size()));
  }
  return {base() + address, length};
}

void Memory::make_dirty(std::uint64_t first_page, std::uint64_t end_page) {
  const std::size_t before = dirty_pages_.size();
  for (std::uint64_t page = first_page; page < end_page; ++page) {
    if (std::exchange(is_dirty_[page], 1) == 0) {
      dirty_pages_.push_back(static_cast<std::uint32_t>(page));
    }
  }
  if (dirty_pages_.size() != before) {
    check(reserved_.protect(first_page * kHostPage, (end_page - first_page) * kHostPage,
                            PROT_READ | PROT_WRITE));
  }
}

bool Memory::take_fault(const void* address) {
  const std::uint64_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(base());
  const std::uint64_t page = offset / kHostPage;
  if (page >= is_dirty_.size() || is_dirty_[page] != 0 || is_read_only(offset)) {
    return false;
  }
  make_dirty(page, page + 1);
  return true;
}

void Memory::for_each_change(const std::function<void(const Patch&)>& visit) const {
  static constexpr std::array<char, kPage> kZeros{};
  for (std::uint64_t at = 0; at < size_; at += kPage) {
    if (at >= image_.memory_size) {
      diff_page(at, base() + at, kZeros.data(), visit);
    } else if (is_dirty_[at / kHostPage] != 0) {
      diff_page(at, base() + at, pristine_.base() + at, visit);
    }
  }
}

void Memory::reset() {
  if (const std::uint64_t grown = size_ - image_.memory_size; grown > 0) {
    size_ = image_.memory_size;
    check(reserved_.discard(size_, grown) && reserved_.protect(size_, grown, PROT_NONE));
  }
  if (dirty_pages_.size() > kMostResidentPages || wasteful_resets_ >= kMostWastefulResets) {
    check(reserved_.discard(0, size_) && reserved_.protect(0, size_, PROT_READ));
    std::ranges::fill(is_dirty_, 0);
    dirty_pages_.clear();
    wasteful_resets_ = 0;
    return;
  }
  std::size_t changed = 0;
  for (const std::uint64_t page : dirty_pages_) {
    char* now = base() + page * kHostPage;
    if (const char* before = pristine_.base() + page * kHostPage;
        std::memcmp(now, before, kHostPage) != 0) {
      std::memcpy(now, before, kHostPage);
      ++changed;
    }
  }
  // One heavy session must not slow the resets of all the light ones after it.
  const bool wasteful = dirty_pages_.size() > 2 * changed + 32;
  wasteful_resets_ = wasteful ? wasteful_resets_ + 1 : 0;
}

}  // namespace cloche::wasm
