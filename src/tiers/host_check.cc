#include <string>
#include <vector>

#include "base/errors.h"
#include "base/paths.h"
#include "images/catalog.h"
#include "images/debian_root.h"
#include "policy/traits.h"
#include "tiers/jail/jail.h"
#include "tiers/jail/system_root.h"
#include "tiers/machine/machine.h"
#include "tiers/machine/processor.h"
#include "tiers/tiers.h"
#include "tiers/vm/kvm.h"

namespace cloche {
namespace {

/// Every tier but wasm runs in a jail, whose errors name what on the host forbids one.
Expected<void> try_jail(const Options& options, std::vector<std::string>& notes) {
  JailPlan plan = plan_limits(options);
  plan.root = system_root({kGuestId, kGuestId, "/home/user"});
  plan.directory = "/";
  arrange(plan.root);
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  if (CLOCHE_TAKE(Jail::start(plan, std::move(theirs)))->limiter() == "sampling") {
    const Expected<std::string> unit = runtime_file("deploy/cloche.service");
    notes.push_back(cat(
        "No cgroup is delegated, so memory is sampled and can overshoot. For a hard bound, put "
        "`systemd-run --user --scope -p Delegate=yes` before your command, run the server from ",
        unit ? *unit : "deploy/cloche.service",
        ", or set CLOCHE_CGROUP to a cgroup v2 folder of yours"));
  }
  return {};
}

/// A session would build the default image, which is more than a doctor is asked for.
Expected<void> check_image_exists(const Options& options, std::vector<std::string>& notes) {
  const auto record = image::built_record(options);
  if (!record && record.error().system_code == ENOENT && options.image.empty()) {
    return fail("the default image is not built yet: run `cloche image build`");
  }
  CLOCHE_TRY(record);
  if (record->name == kDefaultImage && record->source == "Debian" &&
      record->edition != CLOCHE_TAKE(image::edition_of({}))) {
    notes.emplace_back("Another release built the default image. `cloche image build` renews it");
  }
  return {};
}

Expected<void> check_machine(const Options& options, std::vector<std::string>& notes) {
  const bool vm = options.tier == Tier::kVm;
  CLOCHE_TRY(check_processor_for(options.tier));
  if (vm && options.accel == Accel::kKvm) {
    CLOCHE_TRY(check_kvm(options, KvmVerdict::kFresh));
  }
  // This finds the tier's programs, so that nobody builds an image for a tier that cannot run.
  CLOCHE_TRY((vm ? vm_maker() : gvisor_maker()).identity(options));
  if (vm && options.accel == Accel::kTcg) {
    notes.emplace_back(
        "Emulation is slow, and QEMU does not support it as a boundary. Use KVM for hostile code");
  }
  return check_image_exists(options, notes);
}

}  // namespace

Expected<void> check_tier_on_host(const Options& options, std::vector<std::string>& notes) {
  if (traits_of(options.tier).is_native) {
    CLOCHE_TRY(try_jail(options, notes));
  }
  if (traits_of(options.tier).is_machine) {
    CLOCHE_TRY(check_machine(options, notes));
  }
  return {};
}

}  // namespace cloche
