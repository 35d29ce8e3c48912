#include "tiers/machine/packages.h"

#include <fcntl.h>

#include <set>

#include "base/cache.h"
#include "base/crypto.h"
#include "base/errors.h"
#include "base/long_step.h"
#include "base/paths.h"
#include "images/image.h"
#include "policy/traits.h"
#include "tiers/machine/guest_jobs.h"
#include "tiers/machine/running_machine.h"
#include "tiers/native/programs.h"

namespace cloche {
namespace {

constexpr std::uint64_t kLeastRoom = std::uint64_t{2} << 30;
constexpr const char* kOutput = "/tmp/output";
constexpr const char* kArchive = "/tmp/.cloche-packages.tar";

Expected<void> install(const Options& session, const Image& image,
                       const std::vector<PackageSpec>& packages, const std::string& path) {
  const bool node = is_javascript(session.language);
  if ((node ? image.node : image.python).empty()) {
    return fail("the image has no ", node ? "Node" : "Python");
  }
  Options options = hardware_of(session);
  options.memory = std::max(*options.memory, kLeastRoom);
  options.disk = std::max(*options.disk, kLeastRoom);
  options.processes = std::max(*options.processes, 256U);
  options.language = Language::kBash;
  options.allow_hosts = {node ? "@npm" : "@pip"};
  const auto machine = CLOCHE_TAKE(RunningMachine::start(options, /*trusted_with_index=*/true));
  CLOCHE_TRY(machine->go_on());
  Channel& agent = machine->channel();

  std::vector<std::string> command{"npm", "install", "--no-audit", "--no-fund", "--prefix"};
  if (!node) {
    command = {image.python,     "-m", "pip",   "install", "--no-input", "--ignore-installed",
               "--no-cache-dir", "-q", "--root"};
  }
  command.insert(command.end(), {kOutput, "--"});
  for (const PackageSpec& package : packages) {
    if (package.archive_name.empty()) {
      command.push_back(package.identity);
      continue;
    }
    command.push_back(cat("/tmp/archives/", command.size(), '/', package.archive_name));
    CLOCHE_TRY(files_of(agent).replace(command.back(), package.archive));
  }
  CLOCHE_TRY(run_in_guest(agent, command));
  CLOCHE_TRY(
      run_in_guest(agent, {"tar", "-cf", kArchive, "-C", kOutput, node ? "node_modules" : "."}));
  const Fd archive = CLOCHE_TAKE(open_file(path, O_WRONLY | O_CREAT | O_EXCL));
  for (std::uint64_t size = 0;;) {
    const std::string piece = CLOCHE_TAKE(files_of(agent).read(kArchive, size, 1 << 20));
    if (piece.empty()) {
      break;
    }
    if ((size += piece.size()) > *options.disk) {
      return fail(quote(kArchive), " is larger than ", describe_size(*options.disk));
    }
    CLOCHE_TRY(write_all(archive.get(), piece));
  }
  return ::fsync(archive.get()) == 0 ? Expected<void>() : errno_error("cannot keep ", quote(path));
}

}  // namespace

Expected<std::string> provide_package_archive(const Options& options) {
  const Image image = CLOCHE_TAKE(find_image(options));
  std::vector<PackageSpec> packages;
  std::set<std::string> identities;
  for (const std::string& text : options.packages) {
    PackageSpec package = CLOCHE_TAKE(PackageSpec::parse(text));
    if (identities.insert(package.identity).second) {
      packages.push_back(std::move(package));
    }
  }
  const std::string identity = cat(
      image.disk.id, is_javascript(options.language) ? " npm\n" : " pip\n", join(identities, "\n"));
  const Cache cache(CLOCHE_TAKE(state_folder(options.state_dir, "native-packages")));
  return cache.provide(sha256(identity).substr(0, 32) + ".tar", [&](const std::string& path) {
    const LongStep step("installing packages in a machine");
    return in_context(install(options, image, packages, path), "cannot install the packages: ");
  });
}

std::string name_of_package_archive(const std::string& archive) {
  return archive.substr(archive.rfind('/') + 1);
}

Expected<void> unpack_package_archive(const Files& files, const RunInGuest& run,
                                      const std::string& archive) {
  const auto unpacked = [&]() -> Expected<void> {
    CLOCHE_TRY(files.replace(kArchive, CLOCHE_TAKE(read_file(archive, UINT32_MAX))));
    Expected<void> ran =
        run({"tar", "-xf", kArchive, "-C", "/", "--keep-directory-symlink", "--no-same-owner"});
    CLOCHE_TRY(files.remove(kArchive));
    return ran;
  }();
  return in_context(unpacked, "cannot put the packages in the sandbox: ");
}

}  // namespace cloche
