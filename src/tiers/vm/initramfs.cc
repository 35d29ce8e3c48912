#include "tiers/vm/initramfs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/file_stamp.h"
#include "base/paths.h"
#include "base/per_process.h"
#include "tiers/vm/files.h"
#include "tiers/vm/guest_init.h"

namespace cloche::vm {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLargestFile = 256 << 20;

/// The host's file for each path in the guest; empty for a folder. Folders sort before their files.
using Listing = std::map<std::string, std::string>;

Expected<void> list_folder(Listing& listing, std::string_view guest, const std::string& host) {
  listing[std::string(guest)];
  std::error_code error;
  for (fs::recursive_directory_iterator entry(host, error), end; entry != end;
       entry.increment(error)) {
    const std::string& path = entry->path().native();
    listing[cat(guest, path.substr(host.size()))] = entry->is_directory(error) ? "" : path;
  }
  if (error) {
    return system_error(error.value(), cat("cannot list ", quote(host)));
  }
  return {};
}

Expected<Listing> list_contents(const GuestKernel& kernel) {
  Listing listing;
  listing["/init"] = CLOCHE_TAKE(runtime_file("cloche-vm-init"));
  listing[std::string(kInitAgent)] = CLOCHE_TAKE(runtime_file("cloche-agent"));
  CLOCHE_TRY(list_folder(listing, kInitKernels, CLOCHE_TAKE(runtime_file("kernels"))));
  CLOCHE_TRY(list_folder(listing, kInitModules, kernel.modules));
  return listing;
}

void pad(std::string& archive, std::size_t unit) { archive.resize(round_up(archive.size(), unit)); }

/// In cpio's "newc" format.
void append_entry(std::string& archive, std::string_view name, mode_t mode,
                  std::string_view content) {
  archive += "070701";
  // The inode, mode, user, group, links, time, size, four device numbers, name's size and checksum.
  for (const std::size_t field : std::array<std::size_t, 13>{0, mode, 0, 0, 1, 0, content.size(), 0,
                                                             0, 0, 0, name.size() + 1, 0}) {
    std::array<char, 17> digits{};
    (void)std::snprintf(digits.data(), digits.size(), "%08zx", field);
    archive += digits.data();
  }
  archive += cat(name, '\0');
  pad(archive, 4);
  archive += content;
  pad(archive, 4);
}

Expected<std::string> archive_of(const Listing& listing) {
  std::string archive;
  for (const auto& [guest, host] : listing) {
    const std::string content = host.empty() ? "" : CLOCHE_TAKE(read_file(host, kLargestFile));
    append_entry(archive, guest.substr(1), (host.empty() ? S_IFDIR : S_IFREG) | 0755, content);
  }
  append_entry(archive, "TRAILER!!!", 0, "");
  // With some other sizes, a guest of QEMU 10 finds no ACPI tables.
  pad(archive, 4096);
  return archive;
}

/// Each session asks for the hash, and the files seldom change.
struct LastHash {
  std::mutex mutex;
  std::string versions;
  std::string hash;
};

}  // namespace

Expected<Fd> make_initramfs(const GuestKernel& kernel) {
  const std::string archive = CLOCHE_TAKE(archive_of(CLOCHE_TAKE(list_contents(kernel))));
  Fd file = CLOCHE_TAKE(make_fixed_file(archive.size()));
  CLOCHE_TRY(write_at(file.get(), 0, archive));
  return file;
}

Expected<std::string> hash_initramfs(const GuestKernel& kernel) {
  const Listing listing = CLOCHE_TAKE(list_contents(kernel));
  std::string versions;
  for (const auto& [guest, host] : listing) {
    versions += guest + (host.empty() ? "" : CLOCHE_TAKE(stamp_of(host, Stamp::kOfContent)));
  }
  auto& last = per_process<LastHash>();
  const std::lock_guard lock(last.mutex);
  if (last.versions != versions) {
    std::string hashes;
    for (const auto& [guest, host] : listing) {
      hashes += guest;
      if (!host.empty()) {
        hashes += CLOCHE_TAKE(sha256_of_file(CLOCHE_TAKE(open_file(host, O_RDONLY)).get()));
      }
    }
    last.hash = sha256(hashes);
    last.versions = versions;
  }
  return last.hash;
}

}  // namespace cloche::vm
