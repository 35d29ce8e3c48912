"""The emulated host's disk: this machine's release of Debian, with systemd, Docker and QEMU."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.jail import provide

# These alone make /base.tar, which stands for the Dockerfile's base image, as no registry is near.
# The wheel of `make wheel`, unlike those of `make dist`, needs the two libraries.
BASE_PACKAGES = "python3,python3-venv,ca-certificates,libsqlite3-0,libcurl4"
HOST_PACKAGES = (
    "linux-image-amd64 initramfs-tools zstd systemd-sysv dbus dbus-user-session libpam-systemd "
    "apparmor docker.io qemu-system-x86 e2fsprogs libedit2 curl openssl procps"
)
CUSTOMIZE = rf"""
set -eu
cd "$1"
tar --create --one-file-system --file "$OUT/base.tar" \
  --exclude ./var/lib/apt/lists --exclude ./var/cache/apt --exclude './dev/*' .
mv "$OUT/base.tar" .
mkdir -p etc/initramfs-tools/conf.d job
echo MODULES=list > etc/initramfs-tools/conf.d/small
printf '%s\n' virtio_pci virtio_blk ext4 crc32c_generic > etc/initramfs-tools/modules
DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends \
  -o DPkg::Chroot-Directory="$1" -o Dpkg::Options::=--force-confold {HOST_PACKAGES}
mkdir -p opt/newer-apparmor/mnt
tar --extract --file "$OUT/apparmor.tar" --directory opt/newer-apparmor --exclude './dev/*'
echo 'job /job 9p trans=virtio 0 0' > etc/fstab
echo '127.0.0.1 localhost host' > etc/hosts
echo host > etc/hostname
: > etc/resolv.conf
rm -rf var/cache/apt var/lib/apt/lists etc/systemd/system/timers.target.wants
chroot . useradd --create-home --uid 1000 ordinary
cp vmlinuz initrd.img "$OUT"
mkdir "$OUT/root"
mount --bind . "$OUT/root"
status=0
mke2fs -q -t ext4 -O ^has_journal -d "$OUT/root" "$OUT/root.ext4" 16G || status=$?
umount "$OUT/root"
exit $status
"""


def provide_root_disk() -> Path:
    """The folder of the build cache that holds `root.ext4`, `vmlinuz` and `initrd.img`."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    key = hashlib.sha256((suite + BASE_PACKAGES + CUSTOMIZE).encode()).hexdigest()[:16]
    folder = provide.cache_root() / f"emulated-host-{key}"
    if not folder.exists():
        print("Making the emulated host's disk, which takes a few minutes", file=sys.stderr)
        # For an ordinary user the hook runs under other ids, which must reach this folder.
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "out")
            out.mkdir()
            out.chmod(0o777)
            Path(scratch).chmod(0o711)
            build(suite, out)
            draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=folder.name))
            files = [out / name for name in ("root.ext4", "vmlinuz", "initrd.img")]
            subprocess.run(["cp", "--sparse=always", *files, draft], check=True)
            shutil.move(draft, folder)
    return folder


def build(suite: str, out: Path) -> None:
    # Ubuntu's rule for user namespaces needs the parser of AppArmor 4.
    bootstrap("trixie", out / "apparmor.tar", "--variant=extract", "--include=apparmor,base-files")
    hook = f"OUT={shlex.quote(str(out))}; export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG{CUSTOMIZE}"
    bootstrap(
        suite,
        Path(os.devnull),
        "--variant=apt",
        f"--include={BASE_PACKAGES}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale")),
        f"--customize-hook={hook}",
    )


def bootstrap(suite: str, target: Path, *flags: str) -> None:
    source = f"deb {provide.apt_mirror('debian')} {suite} main"
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    command = ["mmdebstrap", "--mode=unshare", *flags, suite, str(target), source]
    subprocess.run(command, check=True, env=env)
