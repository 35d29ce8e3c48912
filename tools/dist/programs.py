"""Builds the native programs for one processor, as cmake/Portable.cmake describes."""

import os
import shutil
import subprocess
from pathlib import Path

from provide import provide, read_pins

from .supplies import ROOT, oldest_glibc, pinned, unpack_debian, versions_in

#: The libraries that every build links, whose licences are in third_party/host-licenses.
COMMON = "libc6 libc6-dev libseccomp-dev libsqlite3-dev libssl-dev libzstd-dev zlib1g-dev"
#: Those that only a portable build links, each with the package that holds its licence.
ADDED = {
    "libbsd-dev": "libbsd0",
    "libedit-dev": "libedit2",
    "libncurses-dev": "libtinfo6",
}
#: The setting with which CMake finds each library.
SETTINGS = {
    "CLOCHE_CRYPTO": "crypto",
    "CLOCHE_SECCOMP": "seccomp",
    "CLOCHE_SQLITE": "sqlite3",
    "CLOCHE_SSL": "ssl",
    "CLOCHE_ZLIB": "z",
    "CLOCHE_ZSTD": "zstd",
    "SQLite3_LIBRARY": "sqlite3",
}


def folder_of(processor: str) -> Path:
    """As deep as build/, so that the compiler cache serves both."""
    return ROOT / f"build-{processor}"


def fill_kit(processor: str, kit: Path) -> None:
    debian, newest = kit / "debian", kit / "newest"
    packages = [COMMON, *ADDED, *ADDED.values(), "libcurl4-openssl-dev"]
    unpack_debian(processor, newest, " ".join(packages))
    if debian.exists() and versions_in(debian) == versions_in(newest):
        shutil.rmtree(newest)
    else:
        # A package's files are older than the programs that must now be linked again.
        for archive in newest.rglob("*.a"):
            os.utime(archive, follow_symlinks=False)
        shutil.rmtree(debian, ignore_errors=True)
        newest.rename(debian)
    links = {"glibc": oldest_glibc(processor)}
    links |= {name: pinned(name) / f"include/python3.{name[3:]}" for name in ("cp311", "cp312")}
    for name, target in links.items():
        (kit / name).unlink(missing_ok=True)
        (kit / name).symlink_to(target)


def configure(processor: str) -> None:
    kit = folder_of(processor) / "kit"
    fill_kit(processor, kit)
    libraries = kit / f"debian/usr/lib/{processor}-linux-gnu"
    settings = {key: str(libraries / f"lib{name}.a") for key, name in SETTINGS.items()}
    settings |= {"CLOCHE_PORTABLE_KIT": str(kit), "CLOCHE_TESTS": "OFF", "CLOCHE_PYTHON": "OFF"}
    if processor != "x86_64":
        settings["CMAKE_TOOLCHAIN_FILE"] = str(ROOT / f"cmake/{processor}.cmake")
    command = ["cmake", "--preset=release", "--log-level=WARNING", "-B", str(kit.parent)]
    command += [f"-D{key}={value}" for key, value in settings.items()]
    subprocess.check_call(command, cwd=ROOT, stdout=subprocess.DEVNULL)


def build(processor: str, target: str, jobs: int) -> Path:
    """Returns the build folder, which `configure` must have made."""
    folder = folder_of(processor)
    subprocess.check_call(["cmake", "--build", folder, f"--parallel={jobs}", "--target", target])
    return folder


def notices(processor: str) -> dict[str, str]:
    """What a portable build adds to libexec/cloche/licenses, by the names of the files."""
    debian = folder_of(processor) / "kit/debian"
    texts = {"curl": provide("curl") / "COPYING"}
    texts |= {name: debian / f"usr/share/doc/{name}/copyright" for name in ADDED.values()}
    versions = {"curl": read_pins("curl")["file"][0]["name"].split("_")[1].split(".orig")[0]}
    for name, version in versions_in(debian).items():
        if name in [*COMMON.split(), *ADDED] and name.endswith("-dev"):
            versions[name.removesuffix("-dev")] = version
    return {
        "portable.txt": "".join(
            f"\n======== {name}\n\n{text.read_text()}" for name, text in texts.items()
        ),
        "versions.txt": "".join(f"{name} {version}\n" for name, version in versions.items()),
    }
