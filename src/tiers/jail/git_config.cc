#include "tiers/jail/git_config.h"

#include "base/awaited_process.h"
#include "base/errors.h"
#include "base/fd.h"

namespace cloche {

Expected<std::string> GitConfigs::list(const std::string& text) {
  constexpr std::uint64_t kCostOfStart = 16 << 10;
  if (budget_ < kCostOfStart + text.size()) {
    return fail("there are too many git configs");
  }
  budget_ -= kCostOfStart + text.size();
  const Fd input = CLOCHE_TAKE(make_memory_file(text));
  Pipe output = CLOCHE_TAKE(make_pipe());
  // Not from PATH, which may name a folder that a guest has written to.
  const char* program = ::access("/usr/bin/git", X_OK) == 0 ? "/usr/bin/git" : "/usr/local/bin/git";
  AwaitedProcess git = CLOCHE_TAKE(AwaitedProcess::start(
      {.arguments = {program, "config", "--file=-", "--no-includes", "--list", "-z"},
       .environment = {"GIT_DIR=/dev/null", "GIT_CONFIG_NOSYSTEM=1"},
       .descriptors = {input.get(), output.write.get()},
       .directory = "/"}));
  output.write.reset();
  std::string listing = CLOCHE_TAKE(read_all(output.read.get(), budget_, "its list of settings"));
  budget_ -= listing.size();
  if (git.wait() != 0) {
    return fail("git cannot read it; mend or remove it");
  }
  return listing;
}

Expected<std::vector<GitConfigs::Setting>> GitConfigs::find(const std::string& text,
                                                            const std::string& key) {
  std::vector<Setting> found;
  // A key cannot be quoted, escaped or split, so most configs need no start of git.
  if (lowercase(text).find(key) == std::string::npos) {
    return found;
  }
  if (!listings_.contains(text)) {
    listings_.emplace(text, CLOCHE_TAKE(list(text)));
  }
  for (const std::string_view setting : split(listings_[text], '\0')) {
    const std::size_t end = setting.find('\n');
    if (end != std::string::npos && setting.substr(0, end).ends_with('.' + key)) {
      found.emplace_back(setting.substr(0, end), setting.substr(end + 1));
    }
  }
  return found;
}

}  // namespace cloche
