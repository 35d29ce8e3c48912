// The shape of a virtual machine, and QEMU's command line for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cloche/options.h"

namespace cloche::vm {

/// Where QEMU finds these two in its jail.
inline constexpr std::string_view kJailedImage = "/cloche/image";
inline constexpr std::string_view kJailedKernel = "/cloche/kernel";

/// Only numbers and choices, so that nothing in a snapshot can become an option of QEMU's.
struct Settings {
  /// An error for limits that no machine can have.
  static Expected<Settings> from_options(const Options& options);
  /// Reads `SavedMachine::settings`. An error if they are malformed, if this host cannot run such a
  /// machine, or if it would have more than `options` allow.
  static Expected<Settings> from_saved(const Value& saved, const Options& options);
  Value to_value() const;

  /// The sizes of the devices, which hold the guest's kernel and file system beside the limits.
  std::uint64_t ram_size() const;
  std::uint64_t disk_size() const;

  /// QEMU's arguments for the machine alone, with no disks and no channel.
  std::vector<std::string> bare_arguments() const;
  /// Those for a whole machine.
  std::vector<std::string> arguments() const;
  /// What to add to either, to boot it. `more` goes on the kernel's command line.
  std::vector<std::string> boot_arguments(std::string_view more = {}) const;

  Accel accel = Accel::kKvm;
  std::uint64_t memory = 0;
  std::uint64_t disk = 0;
  std::uint32_t processes = 0;
};

/// Tells this host's model of processor from others.
std::string host_processor();

}  // namespace cloche::vm
