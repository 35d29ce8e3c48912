#include "base/bigint.h"

#include <cstdint>
#include <vector>

namespace cloche {

std::optional<std::string> convert_digits(std::string_view digits, unsigned from, unsigned to) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  constexpr std::size_t kMostDigits = 4300;
  constexpr unsigned kDigitsPerLimb = 8;

  const bool negative = digits.starts_with('-');
  digits.remove_prefix(negative ? 1 : 0);
  if (digits.empty() || digits.size() > kMostDigits) {
    return std::nullopt;
  }
  std::uint64_t limb_base = 1;
  for (unsigned i = 0; i < kDigitsPerLimb; ++i) {
    limb_base *= to;
  }
  std::vector<std::uint64_t> limbs{0};
  for (const char digit : digits) {
    std::uint64_t carry = kDigits.find(digit);
    if (carry >= from) {
      return std::nullopt;
    }
    for (std::uint64_t& limb : limbs) {
      carry += limb * from;
      limb = carry % limb_base;
      carry /= limb_base;
    }
    if (carry != 0) {
      limbs.push_back(carry);
    }
  }
  std::string reversed;
  for (std::uint64_t limb : limbs) {
    for (unsigned i = 0; i < kDigitsPerLimb; ++i, limb /= to) {
      reversed += kDigits[limb % to];
    }
  }
  while (reversed.size() > 1 && reversed.back() == '0') {
    reversed.pop_back();
  }
  if (reversed.size() > kMostDigits) {
    return std::nullopt;
  }
  return (negative ? "-" : "") + std::string(reversed.rbegin(), reversed.rend());
}

}  // namespace cloche
