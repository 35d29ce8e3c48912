#include "confine/proxy_wall.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace cloche {
namespace {

/// Without SOCK_CLOEXEC and SOCK_NONBLOCK.
constexpr std::uint64_t kSocketType = 0xF;

constexpr std::array kLibraries{"/usr", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache"};
constexpr std::array kResolverSettings{"/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf",
                                       "/etc/host.conf", "/etc/gai.conf"};
/// Not all of /etc/ssl or /etc/pki, which also hold private keys.
constexpr std::array kCertificates{
    "/etc/ssl/certs",       "/etc/ssl/cert.pem",        "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust",    "/etc/pki/tls/certs",       "/etc/pki/tls/cert.pem",
    "/etc/ca-certificates", "/var/lib/ca-certificates", "/etc/crypto-policies"};
/// Those who keep /etc/resolv.conf here replace it when the network changes, and a rule for the
/// file would hold for the old one alone.
constexpr std::array kResolverFolders{"/run/systemd/resolve", "/run/resolvconf",
                                      "/run/NetworkManager"};

void allow_channels(Wall& wall) {
  wall.allow("the channels and the streams",
             {"read", "write", "recvfrom", "sendto", "shutdown", "poll", "ppoll", "sched_yield"});
  wall.syscalls.push_back({"ioctl", "see how much is waiting", {{1, kWholeInt, FIONREAD}}});
  // Not F_SETOWN, which would let it signal another process.
  for (const std::uint64_t command : {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC}) {
    wall.syscalls.push_back({"fcntl", "set a descriptor up", {{1, kWholeInt, command}}});
  }
}

void allow_looking_at_files(Wall& wall) {
  wall.syscalls.push_back(
      {"openat", "Landlock decides which files", {{2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}}});
  wall.allow("look at files", {"fstat", "newfstatat", "lseek", "pread64", "getdents64"});
  wall.allow("what glibc before 2.33 uses for newfstatat", {"stat"});
}

void allow_network(Wall& wall, const std::vector<std::string>& certificates) {
  wall.tcp = Landlock::Tcp::kLeaveAlone;
  wall.allow_threads();
  for (const std::uint64_t family : {AF_INET, AF_INET6}) {
    for (const auto& [type, protocol] : {std::pair<int, int>(SOCK_STREAM, 0),
                                         {SOCK_STREAM, IPPROTO_TCP},
                                         {SOCK_DGRAM, 0},
                                         {SOCK_DGRAM, IPPROTO_UDP}}) {
      wall.syscalls.push_back({"socket",
                               "reach hosts, and look their names up",
                               {{0, kWholeInt, family},
                                {1, kSocketType, static_cast<std::uint64_t>(type)},
                                {2, kWholeInt, static_cast<std::uint64_t>(protocol)}}});
    }
  }
  // One for datagrams could send to any Unix socket of the host.
  wall.syscalls.push_back({"socketpair",
                           "hand a stream to its thread",
                           {{0, kWholeInt, AF_UNIX}, {1, kSocketType, SOCK_STREAM}}});
  wall.allow("connections", {"connect", "getsockname", "getpeername", "getsockopt", "setsockopt",
                             "sendmsg", "sendmmsg", "recvmsg", "writev"});
  wall.allow("libcurl's wake-ups", {"eventfd2", "pipe2"});
  wall.allow("what the resolver and TLS ask of their process",
             {"uname", "getuid", "geteuid", "getgid", "getegid"});
  wall.syscalls.push_back({"mmap", "the resolver's modules"});
  const auto open_all = [&](const auto& paths) {
    for (const auto& path : paths) {
      wall.files.push_back({path});
    }
  };
  open_all(kLibraries);
  open_all(kResolverSettings);
  open_all(kResolverFolders);
  open_all(kCertificates);
  open_all(certificates);
}

void allow_mounts(Wall& wall, const std::vector<ProxyDuties::Folder>& folders) {
  // Root may mount another user's folder, as in the other tiers.
  wall.capabilities = CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER);
  wall.allow("read the mounts", {"openat2", "fstatfs", "readlinkat"});
  for (const auto& [descriptor, writable] : folders) {
    wall.files.push_back(
        {cat("/proc/self/fd/", descriptor),
         writable ? Landlock::Access::kEverything : Landlock::Access::kReadAndExecute});
  }
  if (std::ranges::none_of(folders, &ProxyDuties::Folder::writable)) {
    return;
  }
  constexpr std::string_view kReason = "change the mounts";
  wall.allow(kReason, {"ftruncate", "mkdirat", "symlinkat", "linkat", "renameat", "renameat2",
                       "unlinkat", "utimensat"});
  wall.allow_plain_mode(kReason, "openat", 3);
  // A folder keeps its set-group-ID bit.
  wall.syscalls.push_back({"fchmodat", kReason, {{2, S_ISUID, 0}}});
  wall.syscalls.push_back({"chmod", kReason, {{1, S_ISUID, 0}}});
}

}  // namespace

Wall proxy_wall(const ProxyDuties& duties) {
  Wall wall;
  allow_channels(wall);
  if (duties.network || !duties.folders.empty()) {
    allow_looking_at_files(wall);
  }
  if (duties.network) {
    allow_network(wall, duties.certificates);
  }
  if (!duties.folders.empty()) {
    allow_mounts(wall, duties.folders);
  }
  return wall;
}

}  // namespace cloche
