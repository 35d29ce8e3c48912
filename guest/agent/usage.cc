#include "usage.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "base/process_table.h"

namespace cloche::agent {

Value measure_usage() {
  std::uint64_t pages = 0;
  for (const auto& [pid, process] : read_process_table("/proc")) {
    pages += process.resident_pages;
  }
  // /work may be a folder of the host's.
  struct statvfs disk{};
  ::statvfs("/tmp", &disk);
  return Value::Map{{"memory", pages * ::sysconf(_SC_PAGESIZE)},
                    {"disk", (disk.f_blocks - disk.f_bfree) * disk.f_frsize}};
}

}  // namespace cloche::agent
