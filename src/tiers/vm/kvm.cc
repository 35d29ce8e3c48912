#include "tiers/vm/kvm.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/file_stamp.h"
#include "base/paths.h"
#include "tiers/vm/files.h"
#include "tiers/vm/guest_init.h"
#include "tiers/vm/initramfs.h"
#include "tiers/vm/qemu.h"

namespace cloche {
namespace {

using namespace vm;

constexpr std::chrono::seconds kDeadline{10};
constexpr std::string_view kWorks = "works";

/// `kWorks`, or what went wrong under KVM. An error if the trial itself could not be made.
Expected<std::string> try_to_boot(const Options& options, const GuestKernel& kernel) {
  CLOCHE_TRY(verify(kernel));
  const Settings settings = CLOCHE_TAKE(Settings::from_options({.memory = 64 << 20}));
  const Fd memory = CLOCHE_TAKE(make_sparse_file(options, settings.ram_size()));
  const Fd initramfs = CLOCHE_TAKE(make_initramfs(kernel));
  Qemu::Launch launch{settings,
                      settings.bare_arguments(),
                      {{kJailedKernel, kernel.image.path}},
                      {{kMemoryFd, memory.get()}, {kInitramfsFd, initramfs.get()}}};
  for (std::string& argument : settings.boot_arguments(cat(kProbeVariable, "=1"))) {
    launch.arguments.push_back(std::move(argument));
  }
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  Qemu qemu = CLOCHE_TAKE(Qemu::start(launch, std::move(theirs)));
  // Nothing comes on the channel but its end.
  const auto end = Channel(std::move(ours), 0).receive_until(Clock::now() + kDeadline);
  const Death death = qemu.end();
  if (qemu.console_line(kSaidBooted)) {
    return std::string(kWorks);
  }
  return !end && end.error().system_code == ETIMEDOUT
             ? cat("a trial guest did not boot within ", kDeadline.count(), " s")
             : "a trial guest did not boot: " + death.message;
}

Error without_kvm(std::string_view cause) {
  return fail("KVM does not work on this host: ", cause,
              ". Use --accel tcg, which emulates (slowly, and not as a boundary that QEMU "
              "supports), or the gvisor, jail or wasm tier");
}

}  // namespace

Expected<void> check_kvm(const Options& options, KvmVerdict verdict) {
  const std::string qemu = CLOCHE_TAKE(stamp_of(CLOCHE_TAKE(find_qemu()), Stamp::kOfContent));
  if (const auto device = open_file("/dev/kvm", O_RDWR); !device) {
    return without_kvm(cat(device.error().message,
                           device.error().system_code == EACCES ? " (join the group kvm)" : ""));
  }
  const GuestKernel kernel = CLOCHE_TAKE(find_kernel(options));
  utsname host{};
  ::uname(&host);
  const std::string key = cat(host.release, host.version, host_processor(), qemu, kernel.image.id);
  const std::string path =
      cat(CLOCHE_TAKE(cache_folder(options.state_dir, "vm")), "/kvm-", sha256(key).substr(0, 16));
  if (const auto cached = read_file(path, 4096); cached && verdict == KvmVerdict::kMayBeCached) {
    return *cached == kWorks
               ? Expected<void>()
               : without_kvm(cat(printable(*cached), " (`cloche doctor` tries again)"));
  }
  const std::string outcome = CLOCHE_TAKE(try_to_boot(options, kernel));
  (void)replace_file(path, outcome, 0600);
  return outcome == kWorks ? Expected<void>() : without_kvm(outcome);
}

}  // namespace cloche
