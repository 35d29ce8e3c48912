// Filling new memory costs more in page faults than in copying, unless its pages are huge ones.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace cloche {

/// From this size on, a copy is worth some trouble to avoid.
constexpr std::size_t kLargeBuffer = 1 << 20;

/// Asks for huge pages wherever whole ones fit in `range`; the kernel need not give them. Returns
/// how many bytes come before the first.
std::size_t prefer_huge_pages(std::span<char> range);

/// As `buffer.reserve(capacity)`, in huge pages if it is large. Room takes no memory until it is
/// written to.
void reserve_large(std::string& buffer, std::size_t capacity);
/// As `std::string(bytes)`, in the same way.
std::string copy_large(std::string_view bytes);

}  // namespace cloche
