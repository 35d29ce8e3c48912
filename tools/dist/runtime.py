"""Lays out one processor's installation: the guests of `make build`, with portable programs."""

import shutil
import subprocess
from pathlib import Path

from compile_cached import compiler_key
from provide import cache_key, cache_root, file_hash

from . import programs
from .supplies import ROOT, DistError

#: The programs of the tiers that only x86-64 has.
MACHINE_PROGRAMS = ("cloche-gvisor", "cloche-qemu", "cloche-vm")


def install(prefix: Path, *components: str) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    for component in components:
        command = ["cmake", "--install", "build", "--component", component, "--prefix", str(prefix)]
        subprocess.check_call(command, cwd=ROOT, stdout=subprocess.DEVNULL)


def copy_stripped(processor: str, source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    subprocess.check_call(
        [f"{processor}-linux-gnu-strip", "--strip-unneeded", source, "-o", target]
    )


def is_program(path: Path) -> bool:
    if not path.is_file() or path.suffix == ".cwasm":
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def replace_programs(processor: str, prefix: Path) -> None:
    for path in filter(is_program, sorted(prefix.rglob("*"))):
        portable = programs.folder_of(processor) / path.relative_to(prefix)
        if portable.exists():
            copy_stripped(processor, portable, path)
        elif processor != "x86_64" and path.name.startswith(MACHINE_PROGRAMS):
            path.unlink()
        else:
            raise DistError(f"cmake/Portable.cmake does not build {path.name}")
    for name, text in programs.notices(processor).items():
        (prefix / "libexec/cloche/licenses" / name).write_text(text)


def precompile_for_arm(prefix: Path, compiler: Path) -> None:
    """Replaces the guests' code. The cache keeps the latest of each file."""
    cache = cache_root() / "precompiled-arm"
    cache.mkdir(exist_ok=True)
    for code in sorted(prefix.glob("libexec/cloche/*.cwasm")):
        guest, variant, _ = code.name.split(".")
        module = code.with_name(f"{guest}.wasm")
        key = f"{compiler_key()}-{cache_key('wasmtime-arm')}-{file_hash(module)[:32]}"
        if not (entry := cache / f"{code.name}-{key}").exists():
            print(f"Precompiling the {guest} guest for aarch64 ({variant})", flush=True)
            for old in cache.glob(f"{code.name}-*"):
                old.unlink()
            subprocess.check_call([compiler, variant, module, entry])
        shutil.copyfile(entry, code)
