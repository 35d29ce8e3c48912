#include "tiers/machine/channel_mounts.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/errors.h"
#include "broker/mounts.h"
#include "tiers/native/requests.h"

namespace cloche {

Expected<void> show_mounts(Channel& agent, const std::vector<Mount>& mounts,
                           Clock::time_point deadline) {
  Value::List wanted;
  for (const Mount& mount : mounts) {
    struct stat status{};
    if (::stat(mount.host.c_str(), &status) != 0) {
      return errno_error("cannot mount ", quote(mount.host));
    }
    std::string path = CLOCHE_TAKE(canonical_guest_path(mount.guest));
    wanted.emplace_back(Value::Map{{"path", std::move(path)},
                                   {"writable", mount.writable},
                                   {"file", !S_ISDIR(status.st_mode)}});
  }
  CLOCHE_TRY(ask_agent(agent, "mounts", Value::Map{{"mounts", std::move(wanted)}}, deadline));
  return {};
}

bool hides_work_folder(const std::vector<Mount>& mounts) {
  return std::ranges::any_of(mounts, [](const Mount& mount) {
    const auto path = canonical_guest_path(mount.guest);
    return path && *path == "/work";
  });
}

}  // namespace cloche
