// The spellings of options, as the command line and the SDKs take them.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "base/errors.h"
#include "cloche/options.h"
#include "policy/traits.h"

namespace cloche {
namespace {

template <typename T>
using Names = std::span<const std::pair<std::string_view, T>>;

constexpr std::array<std::pair<std::string_view, Accel>, 2> kAccels{
    {{"kvm", Accel::kKvm}, {"tcg", Accel::kTcg}}};

constexpr std::array<std::pair<std::string_view, double>, 8> kNanosecondsIn{{{"", 1e9},
                                                                             {"us", 1e3},
                                                                             {"ms", 1e6},
                                                                             {"s", 1e9},
                                                                             {"m", 60e9},
                                                                             {"min", 60e9},
                                                                             {"h", 3600e9},
                                                                             {"d", 86400e9}}};

/// Every spelling is a power of 1024, as it is for containers' limits.
constexpr std::array<std::pair<std::string_view, double>, 14> kBytesIn{{
    {"", 1},
    {"b", 1},
    {"k", 0x1p10},
    {"kb", 0x1p10},
    {"kib", 0x1p10},
    {"m", 0x1p20},
    {"mb", 0x1p20},
    {"mib", 0x1p20},
    {"g", 0x1p30},
    {"gb", 0x1p30},
    {"gib", 0x1p30},
    {"t", 0x1p40},
    {"tb", 0x1p40},
    {"tib", 0x1p40},
}};

template <typename T>
std::optional<T> look_up(Names<T> names, std::string_view text) {
  const std::string wanted = lowercase(text);
  for (const auto& [name, value] : names) {
    if (name == wanted) {
      return value;
    }
  }
  return std::nullopt;
}

/// A number that is not negative, times the unit after it.
std::optional<std::int64_t> parse_quantity(std::string_view text, Names<double> units) {
  double number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  std::string_view unit(end, text.end());
  unit.remove_prefix(unit.starts_with(' ') ? 1 : 0);
  const std::optional<double> scale = look_up(units, unit);
  if (problem != std::errc() || !scale || !(number >= 0 && number * *scale < 0x1p62)) {
    return std::nullopt;
  }
  return std::llround(number * *scale);
}

}  // namespace

Expected<Language> parse_language(std::string_view text) {
  for (const LanguageTraits& each : all_languages()) {
    if (is_among(lowercase(text), {each.name, each.short_name})) {
      return each.language;
    }
  }
  return fail(quote(text),
              " is not a language; use python, javascript, typescript, micropython or bash");
}

Expected<Tier> parse_tier(std::string_view text) {
  const std::string name = lowercase(text);
  if (const auto found = std::ranges::find(all_tiers(), name, &TierTraits::name);
      found != all_tiers().end()) {
    return found->tier;
  }
  if (name == name_of(Tier::kAuto)) {
    return Tier::kAuto;
  }
  return fail(quote(text), " is not a tier; use wasm, jail, gvisor, vm or auto");
}

Expected<Accel> parse_accel(std::string_view text) {
  if (const auto accel = look_up<Accel>(kAccels, text)) {
    return *accel;
  }
  return fail(quote(text), " is not an accelerator; use kvm or tcg");
}

Expected<Duration> parse_duration(std::string_view text) {
  if (const auto nanoseconds = parse_quantity(text, kNanosecondsIn)) {
    return Duration(*nanoseconds);
  }
  return fail(quote(text), " is not a duration; write 500ms, 2s, 5m or plain seconds");
}

Expected<std::uint64_t> parse_size(std::string_view text) {
  if (const auto bytes = parse_quantity(text, kBytesIn)) {
    return static_cast<std::uint64_t>(*bytes);
  }
  return fail(quote(text), " is not a size; write 64M, 64MiB, 1g or plain bytes");
}

Expected<Mount> parse_mount(std::string_view text) {
  std::string_view paths = text;
  const bool writable = paths.ends_with(":rw");
  paths.remove_suffix(writable || paths.ends_with(":ro") ? 3 : 0);
  // The last colon divides them, so that the host's path may hold others.
  const std::size_t colon = paths.rfind(':');
  if (colon == std::string_view::npos || colon == 0 || colon + 1 == paths.size()) {
    return fail(quote(text), " is not a mount; write HOST:GUEST or HOST:GUEST:rw");
  }
  return Mount{std::string(paths.substr(0, colon)), std::string(paths.substr(colon + 1)), writable};
}

std::string_view name_of(Language language) { return traits_of(language).name; }
std::string_view name_of(Tier tier) { return traits_of(tier).name; }
std::string_view name_of(Accel accel) { return kAccels.at(static_cast<std::size_t>(accel)).first; }

}  // namespace cloche
