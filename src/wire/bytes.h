// Fixed-width little-endian fields, for values, journals and snapshots.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace cloche {

template <typename T>
  requires std::is_trivially_copyable_v<T>
std::string_view bytes_of(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

/// Takes fields off the front of untrusted bytes. A read past the end gives nothing.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::optional<std::string_view> take(std::uint64_t size) {
    if (size > rest_.size()) {
      return std::nullopt;
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  std::optional<T> read() {
    const auto bytes = take(sizeof(T));
    if (!bytes) {
      return std::nullopt;
    }
    T object;
    std::memcpy(&object, bytes->data(), sizeof object);
    return object;
  }

  /// A 4-byte length, and that many bytes.
  std::optional<std::string_view> take_sized() {
    const auto size = read<std::uint32_t>();
    return size ? take(*size) : std::nullopt;
  }

 private:
  std::string_view rest_;
};

}  // namespace cloche
