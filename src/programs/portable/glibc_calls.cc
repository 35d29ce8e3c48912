// What Debian's headers and static libraries expect of glibc, and 2.28 lacks.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <span>

namespace {

int status_at(int folder, const char* path, void* status, int flags) {
  return static_cast<int>(::syscall(SYS_newfstatat, folder, path, status, flags));
}

int status_of(int file, void* status) {
  return static_cast<int>(::syscall(SYS_fstat, file, status));
}

/// The host's own function, if its glibc is new enough. Those of this file are not exported.
template <typename Function>
Function* of_host(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

/// A wait until the result ends early or late if somebody sets the clock meanwhile.
timespec on_wall_clock(clockid_t clock, const timespec& deadline) {
  constexpr long kSecond = 1'000'000'000;
  timespec now{};
  timespec wall{};
  ::clock_gettime(clock, &now);
  ::clock_gettime(CLOCK_REALTIME, &wall);
  const long nanoseconds = wall.tv_nsec + deadline.tv_nsec - now.tv_nsec + kSecond;
  return {wall.tv_sec + (deadline.tv_sec - now.tv_sec) - 1 + nanoseconds / kSecond,
          nanoseconds % kSecond};
}

struct Search {
  std::uintptr_t address;
  dl_find_object* found;
};

int look_in_object(dl_phdr_info* object, std::size_t /*size*/, void* data) {
  const Search& search = *static_cast<Search*>(data);
  bool holds = false;
  *search.found = {};
  for (const ElfW(Phdr) & part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const std::uintptr_t start = object->dlpi_addr + part.p_vaddr;
    holds = holds || (part.p_type == PT_LOAD && search.address - start < part.p_memsz);
    if (part.p_type == PT_GNU_EH_FRAME) {
      search.found->dlfo_eh_frame = reinterpret_cast<void*>(start);
    }
  }
  return holds ? 1 : 0;
}

}  // namespace

extern "C" {

/// The C++ library then always counts references atomically.
char __libc_single_threaded = 0;

int stat(const char* path, struct stat* status) noexcept {
  return status_at(AT_FDCWD, path, status, 0);
}

int stat64(const char* path, struct stat64* status) noexcept {
  return status_at(AT_FDCWD, path, status, 0);
}

int lstat(const char* path, struct stat* status) noexcept {
  return status_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int lstat64(const char* path, struct stat64* status) noexcept {
  return status_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int fstat(int file, struct stat* status) noexcept { return status_of(file, status); }

int fstat64(int file, struct stat64* status) noexcept { return status_of(file, status); }

int fstatat(int folder, const char* path, struct stat* status, int flags) noexcept {
  return status_at(folder, path, status, flags);
}

/// Before 2.32, glibc refuses AT_SYMLINK_NOFOLLOW even for a file that is no link.
int fchmodat(int folder, const char* path, mode_t mode, int flags) noexcept {
  if (flags == 0) {
    return static_cast<int>(::syscall(SYS_fchmodat, folder, path, mode));
  }
  const int file = ::openat(folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  if (file < 0) {
    return -1;
  }
  int failure = ENOTSUP;
  if (struct stat status{}; status_of(file, &status) == 0 && !S_ISLNK(status.st_mode)) {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "/proc/self/fd/%d", file);
    failure = ::chmod(name.data(), mode) == 0 ? 0 : errno;
  }
  ::close(file);
  errno = failure;
  return failure == 0 ? 0 : -1;
}

int mknod(const char* path, mode_t mode, dev_t device) noexcept {
  return static_cast<int>(::syscall(SYS_mknodat, AT_FDCWD, path, mode, device));
}

int close_range(unsigned first, unsigned last, int flags) noexcept {
  return static_cast<int>(::syscall(SYS_close_range, first, last, flags));
}

ssize_t getdents64(int folder, void* records, std::size_t size) noexcept {
  return ::syscall(SYS_getdents64, folder, records, size);
}

pid_t gettid() noexcept { return static_cast<pid_t>(::syscall(SYS_gettid)); }

std::uint32_t arc4random() noexcept {
  std::uint32_t number = 0;
  if (::getrandom(&number, sizeof number, 0) != sizeof number) {
    std::abort();
  }
  return number;
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  static auto* const kOfHost =
      of_host<int(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec*)>(__func__);
  if (kOfHost != nullptr) {
    return kOfHost(condition, mutex, clock, deadline);
  }
  const timespec until = on_wall_clock(clock, *deadline);
  return ::pthread_cond_timedwait(condition, mutex, &until);
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                            const timespec* deadline) noexcept {
  static auto* const kOfHost = of_host<int(pthread_mutex_t*, clockid_t, const timespec*)>(__func__);
  if (kOfHost != nullptr) {
    return kOfHost(mutex, clock, deadline);
  }
  const timespec until = on_wall_clock(clock, *deadline);
  return ::pthread_mutex_timedlock(mutex, &until);
}

/// It fills in only what the unwinder reads.
int _dl_find_object(void* address, dl_find_object* found) noexcept {
  Search search{reinterpret_cast<std::uintptr_t>(address), found};
  return ::dl_iterate_phdr(look_in_object, &search) != 0 ? 0 : -1;
}

}  // extern "C"
