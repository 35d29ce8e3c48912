#include "confine/jail_root.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/process.h"
#include "confine/host_cures.h"
#include "confine/root_builder.h"

namespace cloche {
namespace {

using Kind = RootEntry::Kind;

/// Where the root is put together. Any folder would do, since the sources are taken beforehand.
constexpr const char* kWorkshop = "/tmp";
/// The files that are made up for /etc take nothing from a guest's disk.
constexpr std::uint64_t kPagesOfOwnFiles = 4;
constexpr std::array kDevices{"null", "zero", "full", "random", "urandom", "tty"};
/// These tell of the host, or can be read by uid 0 without any capability.
constexpr std::array kHiddenInProc{"cmdline",    "keys",     "kpagecgroup", "kpagecount",
                                   "kpageflags", "slabinfo", "timer_list",  "vmallocinfo"};

bool set_attributes(const Fd& tree, mount_attr attributes, unsigned flags = AT_RECURSIVE) {
  return ::mount_setattr(tree.get(), "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes) ==
         0;
}

Expected<Fd> copy_tree(const std::string& source, std::uint64_t attributes) {
  const Fd place = open_without_links(AT_FDCWD, source);
  Fd tree(place ? ::open_tree(place.get(), "",
                              OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE)
                : -1);
  // Private, so that what is mounted on the copy does not appear on the host.
  if (!tree || !set_attributes(
                   tree, {.attr_set = attributes | MOUNT_ATTR_NOSUID, .propagation = MS_PRIVATE})) {
    const Error error = errno_error("cannot show ", quote(source), " in the jail");
    // A filter that was written for the old mount calls lacks these.
    const bool is_filtered = place && (error.system_code == EPERM || error.system_code == ENOSYS);
    return is_filtered ? explain_namespace_failure(error) : error;
  }
  return tree;
}

Expected<Fd> copy_source(const RootEntry& entry) {
  return copy_tree(entry.source,
                   MOUNT_ATTR_NODEV | (entry.kind == Kind::kWritable ? 0 : MOUNT_ATTR_RDONLY));
}

/// Nothing if the source cannot be mapped, but everybody has the rights that the guest needs.
Expected<Fd> copy_as_owner(const RootEntry& entry, JailUser& user) {
  // The owner is asked of the copy, since the path may lead elsewhere a moment later.
  Expected<Fd> tree = copy_source(entry);
  const Fd place = tree ? Fd() : open_without_links(AT_FDCWD, entry.source);
  struct stat status{};
  if ((!tree && !place) || ::fstat(tree ? tree->get() : place.get(), &status) != 0) {
    return errno_error("cannot show ", quote(entry.source), " in the jail");
  }
  const int owner = CLOCHE_TAKE(user.namespace_for({status.st_uid, status.st_gid}));
  if (tree && set_attributes(*tree, {.attr_set = MOUNT_ATTR_IDMAP,
                                     .userns_fd = static_cast<std::uint64_t>(owner)})) {
    return tree;
  }
  const mode_t needed = entry.kind == Kind::kWritable ? S_IROTH | S_IWOTH : S_IROTH;
  if ((status.st_mode & needed) == needed) {
    return Fd();
  }
  return fail("cannot give ", quote(entry.source),
              " to a guest that is not root: ID-mapped mounts "
              "do not work there; run Cloche as an ordinary user, or open the folder to all users");
}

Expected<void> mount_new(const char* type, const char* path, unsigned long flags,
                         const std::string& options) {
  return or_errno(::mount(type, path, type, flags | MS_NOSUID, options.c_str()) == 0,
                  "cannot mount a new ", type, " for the jail");
}

Expected<dev_t> mount_workshop(const std::string& options) {
  CLOCHE_TRY(mount_new("tmpfs", kWorkshop, MS_NODEV, options));
  struct stat status{};
  if (::chdir(kWorkshop) != 0 || ::stat(".", &status) != 0) {
    return errno_error("cannot enter the jail's new file system");
  }
  return status.st_dev;
}

/// A new folder of the workshop's file system, as a detached mount.
Expected<Fd> take_folder(const std::string& name) {
  ::mkdir(name.c_str(), 0755);
  return copy_tree(name, MOUNT_ATTR_NODEV);
}

Expected<void> take_folders(const JailPlan& plan, Kind kind, RootSources& sources) {
  for (std::size_t index = 0; index < plan.root.size(); ++index) {
    if (plan.root[index].kind == kind) {
      sources[index] = CLOCHE_TAKE(take_folder(cat(index)));
    }
  }
  return {};
}

/// Turns `source` into an overlay of itself, whose changes go to the workshop's file system.
Expected<Fd> overlay_of(const Fd& source, const std::string& name) {
  for (const char* part : {"", ".lower", ".upper", ".work"}) {
    ::mkdir((name + part).c_str(), 0755);
  }
  if (mount_on(source, open_without_links(AT_FDCWD, name + ".lower"))) {
    (void)mount_new("overlay", name.c_str(), MS_NODEV,
                    cat("userxattr,lowerdir=", name, ".lower,upperdir=", name,
                        ".upper,workdir=", name, ".work"));
  }
  return copy_tree(name, MOUNT_ATTR_NODEV);
}

/// Takes a folder of one size-limited file system for each scratch entry.
Expected<dev_t> make_disk(const JailPlan& plan, RootSources& sources) {
  // Empty files cost the kernel's memory but no blocks, so they need a bound of their own.
  const std::uint64_t files = plan.disk / 4096 + 1024;
  const std::uint64_t own = plan.writable_root ? kPagesOfOwnFiles * ::getpagesize() : 0;
  // To tmpfs, a size of 0 is no limit.
  const dev_t device = CLOCHE_TAKE(mount_workshop(
      cat("size=", std::max<std::uint64_t>(plan.disk + own, 1), ",nr_inodes=", files)));
  CLOCHE_TRY(take_folders(plan, Kind::kScratch, sources));
  for (std::size_t index = 0; index < plan.root.size(); ++index) {
    if (plan.root[index].kind == Kind::kOverlaid) {
      sources[index] = CLOCHE_TAKE(overlay_of(sources[index], cat(index)));
    }
  }
  return device;
}

Expected<void> make_read_only(const Fd& mount) {
  return or_errno(set_attributes(mount, {.attr_set = MOUNT_ATTR_RDONLY}, 0),
                  "cannot make the jail's own files read-only");
}

Expected<void> add_dev_and_proc(RootBuilder& builder, bool whole_proc) {
  // Read-only: a guest with uid 0 owns the host's device nodes, and could change their modes.
  for (const char* name : kDevices) {
    const std::string path = cat("/dev/", name);
    CLOCHE_TRY(builder.add({Kind::kSystem, path}, CLOCHE_TAKE(copy_tree(path, MOUNT_ATTR_RDONLY))));
  }
  const std::initializer_list<RootEntry> others{{Kind::kFolder, "/proc"},
                                                {Kind::kFolder, "/dev/pts"},
                                                {Kind::kLink, "/dev/ptmx", "pts/ptmx"},
                                                {Kind::kLink, "/dev/fd", "/proc/self/fd"},
                                                {Kind::kLink, "/dev/stdin", "fd/0"},
                                                {Kind::kLink, "/dev/stdout", "fd/1"},
                                                {Kind::kLink, "/dev/stderr", "fd/2"}};
  for (const RootEntry& entry : others) {
    CLOCHE_TRY(builder.add(entry, Fd()));
  }
  CLOCHE_TRY(mount_new("devpts", "dev/pts", MS_NOEXEC, "ptmxmode=0666,mode=0600,max=64"));
  // Read-only: uid 0 may write /proc/sys without any capability.
  const unsigned long flags = MS_NODEV | MS_NOEXEC | (whole_proc ? 0 : MS_RDONLY);
  if (const auto proc = mount_new("proc", "proc", flags, ""); !proc) {
    return fail(proc.error().message,
                "; a container that hides parts of /proc forbids it (for "
                "Docker: --security-opt systempaths=unconfined)");
  }
  if (whole_proc) {
    return {};
  }
  for (const char* name : kHiddenInProc) {
    if (::mount("dev/null", cat("proc/", name).c_str(), nullptr, MS_BIND, nullptr) != 0 &&
        errno != ENOENT) {
      return errno_error("cannot hide /proc/", name);
    }
  }
  return {};
}

/// Runs in a process of its own, which it moves into the jail's namespaces.
Expected<void> attach_from_within(pid_t init, const RootEntry& entry, RootSources& sources) {
  const Fd users = CLOCHE_TAKE(open_file(cat("/proc/", init, "/ns/user"), O_RDONLY));
  const Fd mounts = CLOCHE_TAKE(open_file(cat("/proc/", init, "/ns/mnt"), O_RDONLY));
  if (::setns(users.get(), CLONE_NEWUSER) != 0 || ::unshare(CLONE_NEWNS) != 0) {
    return errno_error("cannot join the jail's user namespace");
  }
  CLOCHE_TRY(take_remaining_sources({entry}, sources));
  if (::setns(mounts.get(), CLONE_NEWNS) != 0 ||
      !mount_on(sources[0], open_without_links(AT_FDCWD, entry.path))) {
    return errno_error("cannot mount in the jail");
  }
  return {};
}

}  // namespace

Expected<RootSources> take_granted_sources(const std::vector<RootEntry>& root, JailUser& user) {
  RootSources sources(root.size());
  for (std::size_t index = 0; index < root.size(); ++index) {
    if (user.leaves_root() && root[index].is_granted()) {
      sources[index] = CLOCHE_TAKE(copy_as_owner(root[index], user));
    }
  }
  return sources;
}

Expected<void> take_remaining_sources(const std::vector<RootEntry>& root, RootSources& sources) {
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    return explain_namespace_failure(errno_error("cannot make the jail's mounts private"));
  }
  for (std::size_t index = 0; index < root.size(); ++index) {
    const Kind kind = root[index].kind;
    if (!sources[index] &&
        (kind == Kind::kSystem || kind == Kind::kOverlaid || root[index].is_granted())) {
      sources[index] = CLOCHE_TAKE(copy_source(root[index]));
    }
  }
  return {};
}

Expected<void> enter_root(const JailPlan& plan, RootSources& sources) {
  const dev_t disk = CLOCHE_TAKE(make_disk(plan, sources));
  const Fd root = plan.writable_root ? CLOCHE_TAKE(take_folder("root")) : Fd();
  const dev_t base = CLOCHE_TAKE(mount_workshop("size=4m,mode=0755"));
  const Fd workshop = CLOCHE_TAKE(open_file(".", O_PATH));
  const Fd dev = root ? CLOCHE_TAKE(take_folder("dev")) : Fd();
  if (root) {
    CLOCHE_TRY(take_folders(plan, Kind::kFixed, sources));
    CLOCHE_TRY(or_errno(mount_on(root, workshop) && ::fchdir(root.get()) == 0,
                        "cannot put the jail's root on its disk"));
  }
  RootBuilder builder(CLOCHE_TAKE(open_file(".", O_PATH)), {base, disk});
  CLOCHE_TRY(builder.add({Kind::kFixed, "/dev"}, dev));
  CLOCHE_TRY(add_dev_and_proc(builder, plan.holds_sandbox));
  for (std::size_t index = 0; index < plan.root.size(); ++index) {
    CLOCHE_TRY(builder.add(plan.root[index], sources[index]));
  }
  CLOCHE_TRY(make_read_only(root ? dev : workshop));
  for (std::size_t index = 0; root && index < plan.root.size(); ++index) {
    if (plan.root[index].kind == Kind::kFixed) {
      CLOCHE_TRY(make_read_only(sources[index]));
    }
  }
  sources.clear();
  if (::syscall(SYS_pivot_root, ".", ".") != 0 || ::umount2(".", MNT_DETACH) != 0) {
    return explain_namespace_failure(errno_error("cannot move into the jail's root"));
  }
  return or_errno(::chdir(plan.directory.c_str()) == 0, "cannot enter ", quote(plan.directory),
                  " in the jail");
}

Expected<void> attach_to_jail(pid_t init, const RootEntry& entry, JailUser& user) {
  RootSources sources = CLOCHE_TAKE(take_granted_sources({entry}, user));
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  Process helper(::fork());
  if (helper.pid() < 0) {
    return errno_error("cannot fork");
  }
  if (helper.pid() == 0) {
    const auto attached = attach_from_within(init, entry, sources);
    ::_exit(attached ? 0 : (write_all(theirs.get(), attached.error().message) ? 1 : 2));
  }
  theirs.reset();
  const std::string complaint = CLOCHE_TAKE(read_all(ours.get(), 1 << 16, "a message"));
  if (helper.wait() != 0) {
    return fail("cannot show ", quote(entry.source), " in the running jail: ", complaint);
  }
  return {};
}

}  // namespace cloche
