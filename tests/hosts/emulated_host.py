"""Runs pytest as root on an emulated Debian host, which has systemd, cgroup v2, AppArmor and KVM.

The machine has no network device. It sees the checkout and the build cache, read-only and under
their own paths, and its disk forgets every change. QEMU's emulator implements AMD's SVM, so the
machine's /dev/kvm works on any x86-64 host.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from hosts.root_disk import provide_root_disk
from support.cli import ROOT
from support.jail import CACHE

VENV = (ROOT / ".venv").resolve()
GUEST_CACHE = "/var/cache/cloche-build"
KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests "
    "no_timer_check tsc=reliable systemd.show_status=0 systemd.default_timeout_start_sec=900 "
    "systemd.run=/job/run systemd.run_success_action=poweroff-immediate "
    "systemd.run_failure_action=poweroff-immediate"
)
# With this the machine's clock counts instructions while it is busy, so the deadlines within it,
# such as that of Cloche's trial boot, do not depend on the speed of the emulator.
COUNTED_TIME = ("-icount", "shift=0")
# The machine cannot download what a first session would, so it takes that from the tests' cache.
JAIL_SET_UP = f"""
mkdir -p {GUEST_CACHE}/jail
ln -s {shlex.quote(str(CACHE))}/kernels {GUEST_CACHE}/jail/kernels
"""
KVM_SET_UP = f"""
modprobe kvm-amd
mkdir -p {GUEST_CACHE}/jail/images {GUEST_CACHE}/jail/vm
cp -r {shlex.quote(str(CACHE))}/vm/kernel-* {GUEST_CACHE}/jail/vm
cd {shlex.quote(str(CACHE))}/images
cp default.json "$(ls -t default@*.erofs | head -n 1)" {GUEST_CACHE}/jail/images
export CLOCHE_TEST_ACCEL=kvm
"""


def run_on_host(script: str, shared: list[Path]) -> int:
    """Boots the machine, runs a shell script in it, and returns the script's exit status."""
    disk = provide_root_disk()
    mounts, devices = [], []
    for number, folder in enumerate(shared):
        place = shlex.quote(str(folder))
        options = "ro,trans=virtio,cache=loose,msize=512000"
        mounts.append(f"mkdir -p {place}; mount -t 9p -o {options} shared{number} {place}\n")
        devices += share(folder, f"shared{number},readonly=on")
    with tempfile.TemporaryDirectory() as name:
        job = Path(name)
        (job / "script").write_text("".join(mounts) + script)
        run = "#!/bin/sh\nsh -e /job/script > /dev/ttyS0 2>&1\necho $? > /job/status\n"
        (job / "run").write_text(run)
        (job / "run").chmod(0o755)
        command = [
            *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "4096", *COUNTED_TIME),
            *("-nodefaults", "-nic", "none", "-no-reboot", "-display", "none", "-serial", "stdio"),
            *("-kernel", disk / "vmlinuz", "-initrd", disk / "initrd.img"),
            *("-append", KERNEL_ARGUMENTS, "-device", "virtio-rng-pci", "-drive"),
            f"file={escaped(disk / 'root.ext4')},format=raw,if=virtio,snapshot=on",
            *share(job, "job"),
            *devices,
        ]
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True)
        if not (job / "status").exists():
            sys.exit("The emulated host stopped before its script had ended")
        return int((job / "status").read_text())


def escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def share(folder: Path, tag: str) -> list[str]:
    options = f"path={escaped(folder)},security_model=none,multidevs=remap"
    return ["-virtfs", f"local,{options},mount_tag={tag}"]


def pytest_script(arguments: list[str]) -> str:
    (packages,) = VENV.glob("lib/*/site-packages")
    return f"""
cd {shlex.quote(str(ROOT))}
export HOME=/root CI=1 CLOCHE_BUILD_CACHE={GUEST_CACHE} PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
export PYTHONPATH={shlex.quote(f"{ROOT}/build/python:{packages}")}
export PYTEST_ADDOPTS="-p pytest_timeout -p no:cacheprovider --timeout=3600 --color=no -vv"
python3 -m pytest {shlex.join(arguments)}
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kvm", action="store_true", help="run the vm tier under KVM")
    options, for_pytest = parser.parse_known_args()
    shared = [ROOT] if VENV.is_relative_to(ROOT) else [ROOT, VENV]
    set_up = KVM_SET_UP if options.kvm else JAIL_SET_UP
    return run_on_host(set_up + pytest_script(for_pytest), [*shared, CACHE])


if __name__ == "__main__":
    sys.exit(main())
