"""Fetches what the packages are linked with, and tested on, from Debian and conda-forge."""

import hashlib
import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

from provide import cache_root

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
#: Each processor that has packages, with its name in Debian and in OCI.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class DistError(Exception):
    """The message says why."""


def conda(*specs: str, options: tuple[str, ...] = ()) -> Path:
    """A prefix with these packages, which is kept in the build cache."""
    key = hashlib.sha256(repr((specs, options)).encode()).hexdigest()[:16]
    prefix = cache_root() / f"conda-{key}"
    if not (prefix / ".finished").exists():
        if not shutil.which("micromamba"):
            raise DistError(f"{specs[0]} comes from conda-forge: put micromamba on PATH")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "--quiet", "--yes", "--no-pyc", "--prefix", str(prefix)]
        subprocess.check_call(
            [*command, "--override-channels", "-c", "conda-forge", *options, *specs]
        )
        (prefix / ".finished").touch()
    return prefix


def pinned(name: str) -> Path:
    """The prefix that holds one package of pins.toml."""
    pin = tomllib.loads((HERE / "pins.toml").read_text())[name]
    prefix = conda(pin["spec"], options=("--no-deps",))
    record = prefix / "conda-meta" / f"{pin['spec'].replace('=', '-')}.json"
    if (found := json.loads(record.read_text())["sha256"]) != pin["sha256"]:
        raise DistError(f"{pin['spec']} has SHA-256 {found}, not {pin['sha256']}")
    return prefix


def oldest_glibc(processor: str) -> Path:
    return pinned(f"glibc-{processor}") / f"{processor}-conda-linux-gnu/sysroot"


def unpack_debian(
    processor: str, folder: Path, packages: str, *, dependencies: bool = False, suite: str = ""
) -> None:
    """Makes `folder` anew from the newest of these packages, with /usr merged as in Debian."""
    shutil.rmtree(folder, ignore_errors=True)
    for name in "bin", "sbin", "lib", "lib64":
        (folder / "usr" / name).mkdir(parents=True)
        (folder / name).symlink_to(f"usr/{name}")
    options = ["--with-dependencies"] if dependencies else []
    command = [str(HERE / "unpack_debian.sh"), *options, ARCHITECTURES[processor], str(folder)]
    subprocess.check_call([*command, *packages.split()], env=os.environ | {"SUITE": suite})


def versions_in(folder: Path) -> dict[str, str]:
    """Those of the packages that `unpack_debian` put there."""
    return {
        record.name: record.read_text().split("\nVersion: ")[1].split()[0]
        for record in sorted((folder / "var/lib/dpkg/status.d").iterdir())
    }
