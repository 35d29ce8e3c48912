#include "policy/limits.h"

#include "base/errors.h"
#include "policy/offer.h"
#include "policy/traits.h"

namespace cloche {
namespace {

constexpr Duration kLongestTime = std::chrono::hours(24 * 365);
constexpr std::uint64_t kLeastMemory = 1 << 20;
/// Output and the worker's own frames must fit in a message.
constexpr std::uint64_t kLeastMessage = 128 << 10;
constexpr std::uint64_t kMostMessage = 1 << 30;
constexpr std::uint64_t kLeastHistory = 16 << 10;
/// A history is read whole.
constexpr std::uint64_t kMostHistory = 1 << 30;

Expected<void> check_time(std::string_view name, std::optional<Duration> time) {
  if (time && (*time <= Duration::zero() || *time > kLongestTime)) {
    return fail(name, " must be more than zero, and at most a year");
  }
  return {};
}

Expected<void> check_size(std::string_view name, std::uint64_t size, std::uint64_t least,
                          std::uint64_t most) {
  if (size < least || size > most) {
    return fail(name, " must be from ", describe_size(least), " to ", describe_size(most), ", not ",
                describe_size(size));
  }
  return {};
}

}  // namespace

Expected<Options> resolve_options(Options options) {
  if (is_automatic(options.tier)) {
    return fail("the tier 'auto' is for one-shot runs; a session needs a tier of its own");
  }
  const TierTraits& tier = traits_of(options.tier);
  options.memory = options.memory.value_or(tier.default_memory);
  options.disk = options.disk.value_or(tier.default_disk);
  if (!tier.is_native && options.processes) {
    return fail("the ", tier.name,
                " tier has no processes to limit; leave out `processes`, or use the jail tier");
  }
  if (!tier.is_native && !options.preload.empty() && options.language != Language::kPython) {
    return fail("in the ", tier.name, " tier, `preload` is for Python and not for ",
                name_of(options.language));
  }
  if (options.processes == 0U) {
    return fail("processes must be at least 1");
  }
  if (tier.is_native) {
    options.processes = options.processes.value_or(256);
  }
  if (!options.image.empty() && !can_have_image(options.tier, options.image)) {
    return fail("the ", tier.name, " tier has no image", tier.is_native ? " but 'data'" : "",
                "; the gvisor and vm tiers have");
  }
  if (tier.is_machine && options.grace == Options().grace) {
    options.grace = std::chrono::seconds(is_emulated(options) ? 5 : 1);
  }
  CLOCHE_TRY(limits_of_call(options, {}));
  CLOCHE_TRY(check_time("grace", options.grace));
  CLOCHE_TRY(check_time("sleep_after", options.sleep_after));
  CLOCHE_TRY(check_size("memory", *options.memory, kLeastMemory, tier.most_memory));
  CLOCHE_TRY(check_size("max_message", options.max_message, kLeastMessage, kMostMessage));
  if (options.history_size != 0) {
    CLOCHE_TRY(check_size("history_size, unless it is 0,", options.history_size, kLeastHistory,
                          kMostHistory));
  }
  if (options.history_retention < std::chrono::seconds(1)) {
    return fail("history_retention must be at least a second; a history_size of 0 keeps nothing");
  }
  if (options.max_calls_in_flight == 0) {
    return fail("max_calls_in_flight must be at least 1");
  }
  return options;
}

Expected<void> take_stored_tier(Options& options, Tier stored, std::string_view what) {
  if (options.tier != stored && (options.tier != kDefaultTier || options.tier_is_fixed)) {
    return fail(what, " is of the ", name_of(stored), " tier, and cannot run in the ",
                name_of(options.tier), " tier");
  }
  options.tier = stored;
  return {};
}

Expected<CallLimits> limits_of_call(const Options& options, const RunOptions& call) {
  const CallLimits limits{call.timeout.value_or(options.timeout),
                          call.cpu_time ? call.cpu_time : options.cpu_time,
                          call.fuel ? call.fuel : options.fuel};
  CLOCHE_TRY(check_time("timeout", limits.timeout));
  CLOCHE_TRY(check_time("cpu_time", limits.cpu_time));
  if (limits.fuel && !traits_of(options.tier).meters_fuel) {
    return fail("only the wasm tier meters fuel; use cpu_time in the ", name_of(options.tier),
                " tier");
  }
  if (limits.fuel && (*limits.fuel == 0 || *limits.fuel > INT64_MAX)) {
    return fail("fuel must be from 1 to ", INT64_MAX);
  }
  return limits;
}

std::string describe_duration(Duration duration) {
  const auto count = std::chrono::ceil<std::chrono::milliseconds>(duration).count();
  // Up to a day, times are written as people give them to a timeout.
  if (constexpr std::int64_t kDay = 24 * 60 * 60 * 1000; count > kDay && count % kDay == 0) {
    return cat(count / kDay, 'd');
  }
  return count % 1000 == 0 ? cat(count / 1000, 's') : cat(count, "ms");
}

}  // namespace cloche
