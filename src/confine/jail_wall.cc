#include "confine/jail_wall.h"

#include <linux/securebits.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <future>

#include "base/errors.h"
#include "confine/host_cures.h"
#include "confine/jail_deputy.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"
#include "confine/worker_wall.h"

namespace cloche {
namespace {

Expected<void> hide_cgroups_and_host_name() {
  // This is the first use of a capability, which is where AppArmor objects.
  if (::unshare(CLONE_NEWCGROUP) != 0) {
    return explain_namespace_failure(errno_error("cannot make a cgroup namespace"));
  }
  constexpr std::string_view kHostName = "cloche";
  if (::sethostname(kHostName.data(), kHostName.size()) != 0) {
    return explain_namespace_failure(errno_error("cannot set the host name"));
  }
  return {};
}

/// Moves this thread into a new network namespace that has only loopback, and returns that.
Expected<Fd> make_network() {
  if (::unshare(CLONE_NEWNET) != 0) {
    return explain_namespace_failure(errno_error("cannot make a network namespace"));
  }
  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  CLOCHE_TRY(
      or_errno(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) == 0, "cannot bring loopback up"));
  Fd network(::ioctl(socket.get(), SIOCGSKNS));
  CLOCHE_TRY(or_errno(static_cast<bool>(network), "cannot open the network namespace"));
  return network;
}

/// Each takes a millisecond or two, so a thread makes the network meanwhile, if one can be had. It
/// has ended when this returns.
Expected<void> enter_root_and_network(const JailPlan& plan, RootSources& sources) {
  auto making = std::async(std::launch::async | std::launch::deferred, make_network);
  CLOCHE_TRY(enter_root(plan, sources));
  const Fd network = CLOCHE_TAKE(making.get());
  if (::setns(network.get(), CLONE_NEWNET) != 0) {
    return explain_namespace_failure(errno_error("cannot enter the network namespace"));
  }
  return {};
}

Expected<void> wait_for_user_map(int monitor) {
  char go = 0;
  return or_errno(::read(monitor, &go, 1) == 1, "cannot hear from the monitor");
}

Expected<void> die_with_monitor(int monitor) {
  CLOCHE_TRY(
      or_errno(::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "cannot tie the jail to its monitor"));
  // It may have died before the signal was asked for.
  pollfd closed{monitor, POLLRDHUP, 0};
  return or_errno(::poll(&closed, 1, 0) == 0, "cannot reach the monitor");
}

Expected<void> drop_capabilities() {
  // Without these bits, uid 0 would get every capability back at the next exec.
  CLOCHE_TRY(or_errno(::prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) == 0,
                      "cannot set the secure bits"));
  for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability) == 0; ++capability) {
  }
  CLOCHE_TRY(or_errno(errno == EINVAL, "cannot empty the capability bounding set"));
  // Unlike 0, a limit of 1 also stops dumps that are piped to the host's crash reporter.
  rlimit core{};
  ::getrlimit(RLIMIT_CORE, &core);
  core.rlim_cur = core.rlim_max = std::min<rlim_t>(core.rlim_max, 1);
  CLOCHE_TRY(or_errno(::setrlimit(RLIMIT_CORE, &core) == 0, "cannot turn core dumps off"));
  return give_up_capabilities();
}

/// Says again what the mounts say, by another mechanism. It also keeps a file of the host that
/// came as standard input from being opened anew for writing.
Expected<void> restrict_files(const JailPlan& plan) {
  using Access = Landlock::Access;
  if (Landlock::abi() < 2) {
    return fail(
        "the jail needs Landlock of Linux 5.19 or later: add landlock to the kernel's "
        "lsm= list, or allow its system calls in the container");
  }
  const Landlock rules = CLOCHE_TAKE(Landlock::create(Landlock::Tcp::kLeaveAlone));
  const auto allow = [&](const std::string& path, Access access) {
    const int code = rules.allow(path.c_str(), access);
    return code == 0 ? Expected<void>()
                     : system_error(code, cat("cannot allow ", quote(path), " in Landlock"));
  };
  const Access in_root = plan.deputy_opens ? Access::kAllButOpeningToWrite : Access::kEverything;
  CLOCHE_TRY(allow("/", plan.writable_root ? in_root : Access::kReadAndExecute));
  CLOCHE_TRY(allow("/dev", Access::kEverything));
  for (const RootEntry& entry : plan.root) {
    if (entry.kind == RootEntry::Kind::kWritable || entry.kind == RootEntry::Kind::kScratch) {
      CLOCHE_TRY(allow(entry.path, Access::kEverything));
    }
  }
  // For /dev/stdin and its like. Pipes and sockets need no rule, and take none.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (struct stat status{}; ::fstat(stream, &status) == 0 && !S_ISDIR(status.st_mode)) {
      rules.allow(cat("/proc/self/fd/", stream).c_str(),
                  stream == STDIN_FILENO ? Access::kReadAndExecute : Access::kEverything);
    }
  }
  rules.allow(cat("/proc/self/fd/", kJailInitProgram).c_str(), Access::kReadAndExecute);
  return rules.enforce();
}

Expected<void> restrict_calls(const JailFilters& filters, int monitor) {
  if (!filters.with_deputy.empty()) {
    const Expected<Fd> listener = install_seccomp_with_listener(filters.with_deputy);
    if (listener || listener.error().system_code != EBUSY) {
      return listener ? send_listener(monitor, *listener) : listener.error();
    }
  }
  return install_seccomp(filters.alone);
}

}  // namespace

Expected<void> confine_jail(const JailPlan& plan, const JailUser& user, const Limiter& limiter,
                            RootSources& sources, const JailFilters& filters, int monitor) {
  if (plan.holds_sandbox && plan.keep_user) {
    return fail("a jail that holds a sandbox cannot keep its caller's user, who may be root");
  }
  // First, so that all that follows is counted, and the cgroup namespace starts at the jail's own.
  CLOCHE_TRY(limiter.join());
  CLOCHE_TRY(hide_cgroups_and_host_name());
  CLOCHE_TRY(or_errno(::setsid() >= 0, "cannot leave the terminal's session"));
  CLOCHE_TRY(wait_for_user_map(monitor));
  // As the caller, who can reach these paths; the guest's user may not.
  CLOCHE_TRY(take_remaining_sources(plan.root, sources));
  CLOCHE_TRY(user.become());
  // After the change of user, which clears the parent-death signal.
  CLOCHE_TRY(die_with_monitor(monitor));
  CLOCHE_TRY(enter_root_and_network(plan, sources));
  // After the last step that needs one.
  CLOCHE_TRY(drop_capabilities());
  // These two need no_new_privs, which the step above has set.
  if (!plan.holds_sandbox) {
    CLOCHE_TRY(restrict_files(plan));
  }
  return restrict_calls(filters, monitor);
}

}  // namespace cloche
