#!/usr/bin/env python3
"""Build one folder of third_party/ into the cache, and print where the result is.

A folder holds `pins.toml` and `build.sh`. The result is cached under a hash of the folder and of
the folders that it `needs`, so a changed pin, patch or recipe builds again and nothing else does.
`build.sh` runs in an empty folder, with these variables:

    RECIPE       the third_party/ folder
    DOWNLOADS    the pinned files, checked against their hashes
    OUT          where the result goes
    JOBS         how many processes to use
    NEED_<NAME>  the result of each needed folder
"""

import argparse
import ast
import fcntl
import hashlib
import http.client
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

THIRD_PARTY = Path(__file__).resolve().parent.parent / "third_party"
#: They are not in the pins, where a change would build everything again.
ADDRESSES = Path(__file__).resolve().parent / "addresses.toml"
SECONDS_BETWEEN_REPORTS = 20
APT_LABELS = {"debian": "Debian", "debian-security": "Debian-Security"}


class ProvideError(Exception):
    """A dependency cannot be had; the message says why."""


def say(line: str) -> None:
    """In one write, since recipes may run side by side."""
    print(f"{line}\n", end="", file=sys.stderr, flush=True)


def cache_root() -> Path:
    if chosen := os.environ.get("CLOCHE_BUILD_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cloche-build"


def read_pins(name: str) -> dict[str, Any]:
    return tomllib.loads((THIRD_PARTY / name / "pins.toml").read_text())


def cache_key(name: str) -> str:
    folder = THIRD_PARTY / name
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        digest.update(f"{path.relative_to(folder)}\0".encode() + path.read_bytes())
    for need in read_pins(name).get("needs", []):
        digest.update(cache_key(need).encode())
    return digest.hexdigest()[:16]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def apt_mirror(archive: str) -> str:
    """The mirror that this machine's apt uses, so that no host is named here."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {APT_LABELS[archive]}"]
    found = subprocess.check_output(query, text=True).split() if shutil.which("apt-get") else []
    if not found:
        raise ProvideError(f"apt knows no {archive} mirror (has `apt-get update` been run?)")
    return found[0].rstrip("/")


def index_options() -> list[str]:
    """Those that make unearth use the index that this machine's pip uses."""
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    settings = dict(line.split("=", 1) for line in listed.splitlines())
    for scope in (":env:", "download", "global"):
        if index := settings.get(f"{scope}.index-url"):
            return ["--index-url", ast.literal_eval(index)]
    return []


def download_crate(pin: dict[str, str], folder: Path) -> None:
    """Cargo has no command for this alone, but it keeps each crate that it has described."""
    status = subprocess.call(
        ["cargo", "info", "--quiet", pin["crate"]], cwd=folder, stdout=sys.stderr
    )
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    kept = next(home.glob(f"registry/cache/*/{pin['name']}"), None)
    if status != 0 or kept is None:
        raise ProvideError("the download failed")
    shutil.copyfile(kept, folder / pin["name"])


def download(pin: dict[str, str], folder: Path) -> None:
    if "crate" in pin:
        download_crate(pin, folder)
        return
    if "pypi" in pin and not pin["name"].endswith(".whl"):
        # pip would run the archive's build backend before its hash has been checked.
        command = [sys.executable, "-m", "unearth", "--no-binary", "--python-version=3.13"]
        command += ["--link-only", *index_options(), "--download", str(folder), pin["pypi"]]
    elif "pypi" in pin:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        command += ["--only-binary=:all:", "--platform=any", "--python-version=3.13"]
        command += ["--dest", str(folder), pin["pypi"]]
    else:
        url = f"{apt_mirror(pin.get('archive', 'debian'))}/{pin['pool']}/{pin['name']}"
        command = ["/usr/lib/apt/apt-helper", "-qq", "-o", "APT::Sandbox::User=root"]
        command += ["download-file", url, str(folder / pin["name"])]
    # An isolated wheel build hides pip itself, through PYTHONPATH.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    if subprocess.call(command, stdout=sys.stderr, env=environment) != 0:
        raise ProvideError("the download failed")


def second_addresses(name: str) -> list[str]:
    return list(tomllib.loads(ADDRESSES.read_text()).get(name, []))


def download_from(address: str, path: Path) -> None:
    request = urllib.request.Request(address, headers={"User-Agent": "cloche-build"})
    with urllib.request.urlopen(request, timeout=60) as response, path.open("wb") as file:
        shutil.copyfileobj(response, file)


def fetch(pin: dict[str, str], downloads: Path) -> None:
    """Put the pinned file in `downloads`.

    It comes from $CLOCHE_SOURCES if it is there, and else from its registry or a second address.
    """
    name = pin["name"]
    target = downloads / name
    if target.exists() and file_hash(target) == pin["sha256"]:
        return
    sources = os.environ.get("CLOCHE_SOURCES")
    ways: dict[str, Callable[[Path], object]]
    if sources and (supplied := Path(sources) / name).exists():
        ways = {sources: partial(shutil.copyfile, supplied)}
    else:
        ways = {"its registry": lambda path: download(pin, path.parent)}
        ways |= {address: partial(download_from, address) for address in second_addresses(name)}
    problems = []
    for place, get in ways.items():
        say(f"Fetching {name} from {place}")
        with tempfile.TemporaryDirectory(dir=downloads) as scratch:
            try:
                get(candidate := Path(scratch) / name)
                if (found := file_hash(candidate)) != pin["sha256"]:
                    raise ProvideError(f"it has SHA-256 {found}, not {pin['sha256']}")
                candidate.replace(target)
                return
            except (ProvideError, OSError, http.client.HTTPException) as error:
                problems.append(f"  from {place}: {error}\n")
    cure = "Put the file in a folder, and name that folder in CLOCHE_SOURCES."
    raise ProvideError(f"cannot fetch {name}:\n{''.join(problems)}{cure}")


def fetch_all(name: str) -> Path:
    downloads = cache_root() / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    for pin in read_pins(name).get("file", []):
        fetch(pin, downloads)
    return downloads


def wait_and_report(name: str, recipe: subprocess.Popen[bytes], log_path: Path) -> int:
    """Whole lines, since CMake passes them through a pipe."""
    started = time.monotonic()
    while True:
        try:
            return recipe.wait(SECONDS_BETWEEN_REPORTS)
        except subprocess.TimeoutExpired:
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            lines = log_path.read_text(errors="replace").strip().splitlines() or [""]
            last = "".join(filter(str.isprintable, lines[-1].strip()[:70]))
            say(f"  {name}, {minutes}:{seconds:02}: {last}")


def build(name: str, out: Path) -> None:
    variables = {
        f"NEED_{need.upper().replace('-', '_')}": str(provide(need))
        for need in read_pins(name).get("needs", [])
    }
    variables |= {
        "RECIPE": str(THIRD_PARTY / name),
        "DOWNLOADS": str(fetch_all(name)),
        "OUT": str(out),
        "JOBS": str(len(os.sched_getaffinity(0))),
    }
    # The caller's compiler settings are for Cloche's own code; they would defeat the cache key.
    ignored = {"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "MAKELEVEL"}
    environment = {key: value for key, value in os.environ.items() if key not in ignored}
    # One fixed folder for each recipe lets ccache serve a rebuild after a small change.
    work = cache_root() / "work" / name
    for folder in (out, work):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    log_path = work.with_suffix(".log")
    say(f"Building {name}, once; the log is {log_path}")
    with log_path.open("w") as log:
        command = ["bash", "-euo", "pipefail", str(THIRD_PARTY / name / "build.sh")]
        with subprocess.Popen(
            command, cwd=work, env=environment | variables, stdout=log, stderr=log
        ) as recipe:
            status = wait_and_report(name, recipe, log_path)
    if status != 0:
        tail = "\n".join(log_path.read_text(errors="replace").splitlines()[-30:])
        raise ProvideError(f"the build of {name} failed:\n{tail}")
    shutil.rmtree(work)


def mark_of(name: str) -> Path:
    """The file that says, within the result, that it is whole."""
    return cache_root() / f"{name}-{cache_key(name)}" / ".finished"


def provide(name: str) -> Path:
    finished = mark_of(name)
    out = finished.parent
    if not finished.exists():
        cache_root().mkdir(parents=True, exist_ok=True)
        with (cache_root() / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                build(name, out)
                finished.touch()
    return out


def main() -> int:
    parser = argparse.ArgumentParser(description="Build a third_party/ folder into the cache.")
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("--download-only", action="store_true", help="only fetch the pinned files")
    parser.add_argument("--is-cached", action="store_true", help="only fail if one is not built")
    parser.add_argument("--together", action="store_true", help="build them side by side")
    arguments = parser.parse_args()
    if arguments.is_cached:
        return int(not all(mark_of(name).exists() for name in arguments.names))
    try:
        # A recipe leaves cores idle while it downloads and configures, which another can use.
        work = fetch_all if arguments.download_only else provide
        with ThreadPoolExecutor(len(arguments.names)) as pool:
            for folder in (pool.map if arguments.together else map)(work, arguments.names):
                print(folder)
    except ProvideError as error:
        print(f"provide: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
