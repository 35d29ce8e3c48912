#include "tiers/vm/settings.h"

#include <array>
#include <chrono>
#include <thread>

#include "base/errors.h"
#include "confine/jail_plan.h"
#include "tiers/jail/jail.h"
#include "tiers/vm/descriptors.h"
#include "tiers/vm/files.h"
#include "tiers/vm/guest_init.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace cloche::vm {
namespace {

/// Stands for all in this file that a saved machine depends on: the board, the devices and their
/// order, the emulated processor, and the sizes. A change to any of them needs a new number.
constexpr int kLayout = 1;

constexpr std::uint64_t kMebibyte = 1 << 20;
constexpr std::uint64_t kLeastMemory = 4 * kMebibyte;
constexpr std::uint64_t kMostMemory = std::uint64_t{512} << 30;
constexpr std::uint64_t kMostDisk = std::uint64_t{8} << 40;

#ifdef __x86_64__
constexpr bool kHostIsSupported = true;
std::uint64_t read_tsc() { return __builtin_ia32_rdtsc(); }
std::uint32_t processor_signature() {
  std::array<unsigned, 4> registers{};
  __get_cpuid(1, registers.data(), &registers[1], &registers[2], &registers[3]);
  return registers[0];
}
#else
constexpr bool kHostIsSupported = false;
std::uint64_t read_tsc() { return 0; }
std::uint32_t processor_signature() { return 0; }
#endif

/// An emulated guest reads the host's counter, and often hangs if it has to find the rate itself.
std::uint64_t measure_tsc_khz() {
  const auto sample = [] {
    std::pair<Clock::time_point, std::uint64_t> best;
    // The reading that was disturbed least.
    for (std::uint64_t tries = 0, least = UINT64_MAX; tries < 16; ++tries) {
      const std::uint64_t before = read_tsc();
      const Clock::time_point now = Clock::now();
      if (const std::uint64_t gap = read_tsc() - before; gap < least) {
        least = gap;
        best = {now, before + gap / 2};
      }
    }
    return best;
  };
  const auto first = sample();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const auto last = sample();
  const std::chrono::duration<double, std::milli> elapsed = last.first - first.first;
  return static_cast<std::uint64_t>(static_cast<double>(last.second - first.second) /
                                    elapsed.count());
}

std::string path_of(Descriptor descriptor) { return cat(kDescriptorPath, int{descriptor}); }

}  // namespace

std::string host_processor() { return cat(processor_signature()); }

Expected<Settings> Settings::from_options(const Options& options) {
  if (!kHostIsSupported) {
    return fail("the vm tier needs an x86-64 host: use the gvisor, jail or wasm tier");
  }
  const JailPlan limits = plan_limits(options);
  if (limits.memory < kLeastMemory || limits.memory > kMostMemory) {
    return fail("the vm tier needs a memory limit from ", describe_size(kLeastMemory), " to ",
                describe_size(kMostMemory));
  }
  if (limits.disk > kMostDisk) {
    return fail("the vm tier needs a disk limit of at most ", describe_size(kMostDisk));
  }
  return Settings{options.accel, limits.memory, limits.disk, limits.processes};
}

Expected<Settings> Settings::from_saved(const Value& saved, const Options& options) {
  const Settings allowed = CLOCHE_TAKE(from_options(options));
  if (saved["layout"].integer() != kLayout) {
    return fail("the machine was saved by a version of Cloche whose machines differ from these");
  }
  const auto accel = parse_accel(saved["accel"].text());
  const std::int64_t memory = saved["memory"].integer(-1);
  const std::int64_t disk = saved["disk"].integer(-1);
  const std::int64_t processes = saved["processes"].integer(-1);
  if (!accel || memory < static_cast<std::int64_t>(kLeastMemory) || disk < 0 || processes < 0) {
    return fail("the saved machine's settings are damaged");
  }
  if (*accel != allowed.accel) {
    return fail("the machine was saved under ", name_of(*accel), ", and cannot go on under ",
                name_of(allowed.accel), ": use --accel ", name_of(*accel));
  }
  if (*accel == Accel::kKvm && saved["processor"].text() != host_processor()) {
    return fail("the machine was saved under KVM on another model of processor, and needs that");
  }
  const auto too_much = [](const std::string& has, std::string_view limit) {
    return fail("the saved machine has a ", limit, " limit of ", has,
                ", which is more than is allowed: raise --", limit);
  };
  if (static_cast<std::uint64_t>(memory) > allowed.memory) {
    return too_much(describe_size(memory), "memory");
  }
  if (static_cast<std::uint64_t>(disk) > allowed.disk) {
    return too_much(describe_size(disk), "disk");
  }
  if (processes > allowed.processes) {
    return too_much(cat(processes), "processes");
  }
  return Settings{*accel, static_cast<std::uint64_t>(memory), static_cast<std::uint64_t>(disk),
                  static_cast<std::uint32_t>(processes)};
}

Value Settings::to_value() const {
  return Value::Map{{"layout", kLayout},
                    {"accel", name_of(accel)},
                    {"processor", accel == Accel::kKvm ? host_processor() : ""},
                    {"memory", memory},
                    {"disk", disk},
                    {"processes", processes}};
}

std::uint64_t Settings::ram_size() const {
  return round_up(memory + memory / 32 + 96 * kMebibyte, 2 * kMebibyte);
}

std::uint64_t Settings::disk_size() const {
  return round_up(disk + disk / 16 + 7 * kMebibyte, kMebibyte);
}

std::vector<std::string> Settings::bare_arguments() const {
  const bool emulated = accel == Accel::kTcg;
  // The board has no versions, so each of its choices is spelled out. The emulated processor is
  // x86-64-v2, which wheels ask for; wider vectors are slower to emulate than to do without.
  // clang-format off
  return {
      "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
      "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
      "-machine", "microvm,acpi=on,rtc=on,pit=off,pic=off,pcie=off,usb=off,ioapic2=off",
      "-machine", "isa-serial=on,memory-backend=ram,mem-merge=off,suppress-vmdesc=on",
      "-accel", emulated ? "tcg,tb-size=128" : "kvm",
      "-cpu", emulated ? "Westmere-v1,+rdrand" : "host",
      "-smp", "1",
      "-m", cat(ram_size() / kMebibyte),
      "-object", cat("memory-backend-file,id=ram,share=off,size=", ram_size(),
                     ",mem-path=", path_of(kMemoryFd)),
      "-chardev", cat("file,id=console,path=", path_of(kConsoleFd)),
      "-serial", "chardev:console",
  };
  // clang-format on
}

std::vector<std::string> Settings::arguments() const {
  const auto file = [](std::string_view node, std::string_view path, std::string_view more) {
    return cat("driver=file,locking=off,node-name=", node, ",filename=", path, ',', more);
  };
  std::vector<std::string> all = bare_arguments();
  // clang-format off
  all.insert(all.end(), {
      "-chardev", cat("socket,id=monitor,fd=", int{kMonitorFd}),
      "-mon", "chardev=monitor,mode=control",
      "-chardev", cat("socket,id=agent,fd=", kJailChannel),
      "-device", "virtio-serial-device,max_ports=2",
      "-device", "virtserialport,chardev=agent,nr=1",
      "-blockdev", file("image", kJailedImage, "read-only=on"),
      "-device", "virtio-blk-device,drive=image",
      "-blockdev", file("base", path_of(kDiskFd), "read-only=on"),
      "-blockdev", file("changes", path_of(kDiskChangesFd), "cache.no-flush=on,discard=unmap"),
      "-blockdev", "driver=qcow2,node-name=disk,file=changes,backing=base,discard=unmap",
      "-device", "virtio-blk-device,drive=disk",
  });
  // clang-format on
  return all;
}

std::vector<std::string> Settings::boot_arguments(std::string_view more) const {
  std::string line =
      // The console has only a panic and init's last words, and either ends QEMU.
      "console=ttyS0 loglevel=1 panic=-1 oops=panic reboot=t nowatchdog "
      // The guest's code is root, so these would protect nothing.
      "mitigations=off init_on_alloc=0 audit=0 apparmor=0 "
      // These keep a snapshot small, and what a clone has to copy.
      "transparent_hugepage=never swiotlb=noforce "
      "cryptomgr.notests random.trust_cpu=on tsc=reliable no_timer_check ";
  if (accel == Accel::kTcg) {
    // With fixed addresses, code that was translated for one process serves the next.
    line += cat("norandmaps tsc_early_khz=", measure_tsc_khz(), ' ');
  }
  line += cat(kMemoryVariable, '=', memory, ' ', kDiskVariable, '=', disk, ' ', kProcessesVariable,
              '=', processes, ' ', more);
  return {"-kernel", std::string(kJailedKernel), "-initrd", path_of(kInitramfsFd), "-append", line};
}

}  // namespace cloche::vm
