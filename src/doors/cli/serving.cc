#include "doors/cli/serving.h"

#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdlib>

#include "base/errors.h"
#include "base/fd.h"
#include "base/signals.h"

namespace cloche::cli {

Expected<int> stop_on_signal() {
  static volatile std::sig_atomic_t signalled_end = -1;
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  signalled_end = theirs.release();
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { ::shutdown(signalled_end, SHUT_RDWR); };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (!is_ignored(signal)) {
      ::sigaction(signal, &action, nullptr);
    }
  }
  std::signal(SIGPIPE, SIG_IGN);
  return ours.release();
}

std::optional<std::string> chosen_key() {
  const char* key = std::getenv("CLOCHE_API_KEY");
  return key != nullptr && *key != '\0' ? std::optional<std::string>(key) : std::nullopt;
}

Expected<std::vector<Tier>> allowed_tiers(Tier first, const std::vector<std::string>& names) {
  std::vector<Tier> tiers{first};
  for (const std::string& name : names) {
    const auto tier = parse_tier(name);
    if (!tier) {
      return fail("--allow-tier: ", tier.error().message);
    }
    if (std::ranges::count(tiers, *tier) == 0) {
      tiers.push_back(*tier);
    }
  }
  return tiers;
}

Expected<std::uint32_t> parse_cap(std::string_view text) {
  std::uint32_t count = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), count);
  if (parsed.ec != std::errc() || parsed.ptr != text.end() || count == 0) {
    return fail(quote(text), " is not a whole number above 0");
  }
  return count;
}

Expected<Duration> tool_timeout_of(const std::optional<std::string>& text, const Options& options) {
  if (!text) {
    // Code can catch a timeout only if some of its own time is left.
    return options.timeout / 3 * 2;
  }
  const auto time = parse_duration(*text);
  if (!time || *time <= Duration::zero()) {
    return fail("--tool-timeout: ", time ? "it must be more than zero" : time.error().message);
  }
  return std::min(*time, options.timeout);
}

}  // namespace cloche::cli
