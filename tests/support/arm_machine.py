"""Runs tests/packages/inside under qemu-system-aarch64, in a root of roots.py."""

import base64
import io
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support.jail import provide
from support.roots import HOME, USER, supplies

#: The root is the initramfs, which a jail cannot leave with pivot_root unless it is mounted anew.
INIT = """#!/bin/busybox sh
/bin/busybox mount --bind / /tmp
cd /tmp
/bin/busybox mount --move . /
exec /bin/busybox chroot . /bin/busybox sh /second
"""
SECOND = """/bin/busybox mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
ip link set lo up
cd {home}
PATH=/usr/local/bin:/usr/bin python3 -ISc 'import os, sys
os.setgid({user}), os.setuid({user}), os.execv("/usr/bin/env", ["env", *sys.argv[1:]])' {command}
echo BEGIN-OUT
tar -C out -c . | base64
echo END-OUT
poweroff -f
"""


def kernel(suite, flavour):
    """Debian's, which is kept in the build cache."""
    kept = provide.cache_root() / f"vmlinuz-{suite}-{flavour}"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as scratch:
            root, name = Path(scratch, "root"), f"linux-image-{flavour}"
            supplies.unpack_debian("aarch64", root, name, suite=suite)
            record = (root / "var/lib/dpkg/status.d" / name).read_text()
            package = re.search(r"Depends: .*?(linux-image-\d\S+)", record)[1]
            supplies.unpack_debian("aarch64", root, package, suite=suite)
            shutil.move(next(root.glob("boot/vmlinuz-*")), kept)
    return kept


def check_in_machine(bundle, system, requirement, checks, *, cpu, linux):
    """Returns the folder in which inside/main.py has left its results."""
    root, archive = bundle / "rootfs", bundle / "root.cpio"
    words = ["-i", *system.environment(), "python3", "/given/inside/main.py", requirement, *checks]
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    (root / "second").write_text(SECOND.format(home=HOME, user=USER, command=shlex.join(words)))
    pack = f"find . | cpio --quiet -o -H newc -O {shlex.quote(str(archive))}"
    subprocess.run(pack, shell=True, cwd=root, check=True)
    shutil.rmtree(root)
    command = ["qemu-system-aarch64", "-machine", "virt", "-cpu", cpu, "-smp", "2", "-m", "6G"]
    command += ["-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]
    command += ["-kernel", linux, "-initrd", archive, "-append", "console=ttyAMA0 quiet panic=-1"]
    with (bundle / "console.log").open("w") as log:
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, check=True, timeout=3000)
    archive.unlink()
    shown, _, rest = (bundle / "console.log").read_text(errors="replace").partition("BEGIN-OUT")
    print(shown)
    assert "END-OUT" in rest, shown
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(rest.split("END-OUT")[0]))) as results:
        results.extractall(bundle / "out", filter="data")
    return bundle / "out"
