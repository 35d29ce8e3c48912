// Each test confines a child of its own exactly as a worker confines itself, and then acts as a
// worker's native code would after an escape from WebAssembly.
#include "confine/worker_wall.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <set>

#include "base/fd.h"
#include "base/process.h"
#include "confine/landlock.h"

namespace cloche {
namespace {

constexpr const char* kKilled = "was killed by SIGSYS";
constexpr const char* kSucceeded = "exited with status 0";
constexpr const char* kFailed = "exited with status 1";

/// How a confined child ends that makes one system call, given its channel.
std::string attempt(const std::function<long(int)>& call, std::uint64_t max_data = RLIM_INFINITY) {
  const auto [ours, theirs] = *socket_pair();
  const pid_t pid = ::fork();
  if (pid == 0) {
    const bool confined = static_cast<bool>(confine_worker(theirs.get(), max_data));
    ::syscall(SYS_exit_group, confined ? call(theirs.get()) == -1 : 2);
  }
  return describe_wait_status(Process(pid).wait());
}

long map(int protection, int flags, std::size_t size = 4096) {
  return ::syscall(SYS_mmap, nullptr, size, protection, flags, -1, 0);
}

TEST(WorkerWall, CannotOpenAFile) {
  EXPECT_EQ(
      attempt([](int) { return ::syscall(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY); }),
      kKilled);
}

TEST(WorkerWall, CannotMakeASocket) {
  EXPECT_EQ(attempt([](int) { return ::syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0); }), kKilled);
}

TEST(WorkerWall, CannotStartAProgramOrAProcess) {
  EXPECT_EQ(attempt([](int) { return ::syscall(SYS_execve, "/bin/true", nullptr, nullptr); }),
            kKilled);
  EXPECT_EQ(attempt([](int) { return ::syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }), kKilled);
}

TEST(WorkerWall, CannotMakeNewCode) {
  constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  EXPECT_EQ(attempt([](int) { return map(PROT_READ | PROT_WRITE, kPrivate); }), kSucceeded);
  EXPECT_EQ(attempt([](int) { return map(PROT_READ | PROT_EXEC, kPrivate); }), kKilled);
  EXPECT_EQ(attempt([](int) {
              return ::syscall(SYS_mprotect, map(PROT_READ, kPrivate), 4096, PROT_EXEC);
            }),
            kKilled);
}

TEST(WorkerWall, CannotMapMemoryThatItsLimitWouldMiss) {
  constexpr int kWritable = PROT_READ | PROT_WRITE;
  EXPECT_EQ(attempt([](int) { return map(kWritable, MAP_PRIVATE | MAP_ANONYMOUS, 2U << 30U); },
                    1U << 30U),
            kFailed);
  EXPECT_EQ(attempt([](int) { return map(kWritable, MAP_SHARED | MAP_ANONYMOUS); }), kKilled);
  EXPECT_EQ(
      attempt([](int) { return map(kWritable, MAP_PRIVATE | MAP_ANONYMOUS | MAP_GROWSDOWN); }),
      kKilled);
}

TEST(WorkerWall, WritesOnlyToItsChannel) {
  EXPECT_EQ(
      attempt([](int channel) { return ::syscall(SYS_sendto, channel, "x", 1, 0, nullptr, 0); }),
      kSucceeded);
  EXPECT_EQ(attempt([](int channel) {
              return ::syscall(SYS_sendto, channel - 1, "x", 1, 0, nullptr, 0);
            }),
            kKilled);
}

TEST(WorkerWall, EveryCallThatIsNotListedKills) {
  std::set<long> allowed;
  for (const SyscallRule& rule : worker_syscalls(3)) {
    EXPECT_FALSE(rule.reason.empty()) << rule.name;
    allowed.insert(seccomp_syscall_resolve_name(rule.name));
  }
  // The kernel exempts its two probe trampolines from seccomp; outside a probe they do nothing.
  allowed.insert({335, 336});
  for (long number = 0; number < 470; ++number) {
    if (!allowed.contains(number)) {
      EXPECT_EQ(attempt([&](int) { return ::syscall(number, -1, -1, -1, -1, -1, -1); }), kKilled)
          << number;
    }
  }
}

TEST(WorkerWall, LandlockAloneClosesTheFileSystem) {
  const pid_t pid = ::fork();
  if (pid == 0) {
    ::_exit(give_up_privileges() ? ::open("/bin/true", O_RDONLY) == -1 : 2);
  }
  EXPECT_EQ(describe_wait_status(Process(pid).wait()), Landlock::abi() > 0 ? kFailed : kSucceeded);
}

}  // namespace
}  // namespace cloche
