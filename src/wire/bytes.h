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

/// LEB128: seven bits a byte, the low ones first.
inline void append_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) {
    out += static_cast<char>(number | 0x80U);
  }
  out += static_cast<char>(number);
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
    bytes->copy(reinterpret_cast<char*>(&object), sizeof object);
    return object;
  }

  std::optional<std::uint64_t> read_varint() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = read<std::uint8_t>();
      if (!byte) {
        break;
      }
      number |= std::uint64_t{*byte & 0x7FU} << shift;
      if (*byte < 0x80) {
        return number;
      }
    }
    return std::nullopt;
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
