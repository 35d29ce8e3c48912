#include "tiers/gvisor/plan.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <set>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/paths.h"
#include "tiers/gvisor/layout.h"
#include "tiers/jail/jail.h"
#include "tiers/jail/system_root.h"

namespace cloche::gvisor {
namespace {

using Kind = RootEntry::Kind;

/// A grant's name is one of these letters, and then hexadecimal digits.
constexpr char kOfFolder = 'd';
constexpr char kOfFile = 'f';
constexpr std::size_t kDigitsInName = 24;
constexpr std::size_t kMostGrants = 1000;

/// gVisor's own processes need about this much just after a restore.
constexpr std::uint64_t kOwnMemory = 96 << 20;

/// gVisor's kernel enforces the guest's limit, and this one holds if that fails. On the platform
/// ptrace, each process gets a thread on the host for each of gVisor's threads that has run it.
std::uint32_t host_task_limit(std::uint32_t processes) {
  constexpr std::uint32_t kMostForPtrace = 8192;
  const std::uint32_t count = std::min(processes, 1U << 15);
  return 512 + count * 4 + std::min(count * (count + 16), kMostForPtrace);
}

Expected<RootEntry> own_file(std::string_view name) {
  return RootEntry{Kind::kReadable, cat(kBundleRoot, kPrograms, '/', name),
                   CLOCHE_TAKE(real_path(CLOCHE_TAKE(runtime_file(name))))};
}

/// Newer releases of runsc start gVisor's kernel and other programs from a folder beside them.
std::vector<RootEntry> programs_beside(const Runsc& runsc) {
  const std::filesystem::path inside = std::filesystem::path(kRunsc).replace_filename("gvisor-bin");
  std::vector<RootEntry> entries;
  for (const std::filesystem::path path :
       paths_in(std::filesystem::path(runsc.path).replace_filename(inside.filename()))) {
    // Each may be a link to elsewhere, which would lead nowhere in the jail.
    std::error_code ignored;
    if (const auto real = real_path(path); real && is_regular_file(path, ignored)) {
      entries.push_back({Kind::kSystem, inside / path.filename(), *real});
    }
  }
  return entries;
}

}  // namespace

Expected<std::vector<Grant>> grants_of(const Options& options) {
  // Of two with one path the later holds, and a path sorts after those above it.
  std::map<std::string, RootEntry> by_path;
  for (const Mount& mount : options.mounts) {
    const RootEntry entry = CLOCHE_TAKE(entry_for(mount, "/work", options));
    by_path.insert_or_assign(entry.path, entry);
  }
  if (by_path.size() > kMostGrants) {
    return fail("the gvisor tier takes at most ", kMostGrants, " mounts");
  }
  std::vector<Grant> grants;
  for (const auto& [path, entry] : by_path) {
    std::error_code ignored;
    const char kind = std::filesystem::is_directory(entry.source, ignored) ? kOfFolder : kOfFile;
    grants.push_back({cat(kind, sha256(path).substr(0, kDigitsInName)), entry});
  }
  return grants;
}

Expected<JailPlan> plan_jail(const Options& options, const Runsc& runsc, const std::string& image,
                             const std::vector<Grant>& grants) {
  JailPlan plan = plan_limits(options);
  plan.holds_sandbox = true;
  plan.mount_quota = plan.disk;
  plan.directory = "/";
  plan.processes = host_task_limit(plan.processes);
  plan.memory += kOwnMemory;
  // The guest's disk is within gVisor's memory. The jail's is for a checkpoint.
  plan.disk = plan.memory * 2;
  plan.root = {{Kind::kSystem, std::string(kRunsc), runsc.path},
               {Kind::kLink, "/bin/newuidmap", "/proc/1/exe"},
               {Kind::kLink, "/bin/newgidmap", "/proc/1/exe"},
               {Kind::kScratch, "/dev/shm"},
               {Kind::kScratch, "/tmp"},
               {Kind::kScratch, std::string(kRecords)},
               {Kind::kScratch, std::string(kSaved)},
               {Kind::kFile, cat(kBundle, "/config.json"), container_config(options)},
               {Kind::kReadable, cat(kBundleRoot, kImage), CLOCHE_TAKE(real_path(image))}};
  std::ranges::move(programs_beside(runsc), std::back_inserter(plan.root));
  for (const std::string_view folder :
       {kGrants, kReadOnlyGrants, {"/dev"}, {"/proc"}, {"/sys"}, {"/tmp"}}) {
    plan.root.push_back({Kind::kFolder, cat(kBundleRoot, folder)});
  }
  for (const std::string_view name : {kInit, kAgent, kPreload, {"kernels"}}) {
    plan.root.push_back(CLOCHE_TAKE(own_file(name)));
  }
  std::vector<RootEntry> entries(grants.size());
  std::ranges::transform(grants, entries.begin(), &Grant::entry);
  for (const auto& [name, entry] : grants) {
    const std::string place = cat(kBundleRoot, kGrants, '/', name);
    const std::vector<RootEntry> pins = pins_for(entry, entries, place);
    plan.root.insert(plan.root.end(), pins.begin(), pins.end());
    plan.root.push_back({entry.kind, place, entry.source});
  }
  return plan;
}

Expected<void> add_withdrawn_grants(JailPlan& plan, const Value& names,
                                    const std::vector<Grant>& grants) {
  std::set<std::string_view> withdrawn;
  for (const Value& item : names.items()) {
    const std::string_view name = item.text();
    if (!is_hex(name, 1 + kDigitsInName) || withdrawn.size() == kMostGrants) {
      return fail("the saved machine's list of mounts is damaged");
    }
    withdrawn.insert(name);
  }
  for (const Grant& grant : grants) {
    withdrawn.erase(grant.name);
  }
  for (const std::string_view name : withdrawn) {
    plan.root.push_back({name.front() == kOfFolder ? Kind::kFolder : Kind::kFile,
                         cat(kBundleRoot, kGrants, '/', name)});
  }
  return {};
}

}  // namespace cloche::gvisor
