"""Write the wheels, the npm runtime and the OCI image of each processor into dist/."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import pack_guest_wheels
from pack_runtime_wheel import write_runtime_wheel
from provide import ProvideError
from wheel_files import LARGEST_WHEEL

from . import programs, runtime
from .image import write_image
from .supplies import ARCHITECTURES, ROOT, DistError

OUTPUT = ROOT / "dist"
#: The tags of each module of cmake/Portable.cmake, and its name in a wheel.
MODULES = {
    "cp311": ("cp311-cp311", "_native.cpython-311-{processor}-linux-gnu.so"),
    "cp312": ("cp312-abi3", "_native.abi3.so"),
}


def say(processor: str, step: str) -> None:
    print(f"-- {processor}: {step}", flush=True)


def lay_out(processor: str, name: str, *components: str) -> Path:
    prefix = programs.folder_of(processor) / name
    runtime.install(prefix, *components)
    if processor == "aarch64":
        runtime.precompile_for_arm(prefix, programs.folder_of("x86_64") / "compile-for-arm")
    return prefix


def pack(processor: str, guests: list[str]) -> None:
    platform = f"manylinux_2_28_{processor}"
    say(processor, "laying out the runtime")
    prefix = lay_out(processor, "runtime", "runtime", "python")
    runtime.replace_programs(processor, prefix)
    for python, (tags, name) in MODULES.items():
        say(processor, f"packing the wheel for {tags}")
        module = prefix.with_name(name.format(processor=processor))
        runtime.copy_stripped(processor, prefix.with_name(f"module-{python}.so"), module)
        write_runtime_wheel(OUTPUT, prefix, module, tags, platform)
    say(processor, "packing the runtime for npm")
    subprocess.check_call([ROOT / "sdk/typescript/pack.sh", OUTPUT, prefix])
    say(processor, "making the OCI image")
    write_image(processor, prefix, OUTPUT)
    for guest in guests:
        say(processor, f"packing the {guest} libraries")
        prefix = lay_out(processor, guest, guest)
        pack_guest_wheels.pack(guest, prefix / "libexec/cloche", OUTPUT, platform, LARGEST_WHEEL)
        shutil.rmtree(prefix)


def make(processors: list[str], guests: list[str], jobs: int) -> None:
    for processor in ARCHITECTURES:
        # The compiler of Arm's guests is a program for x86-64.
        if processor in ["x86_64", *processors]:
            say(processor, "fetching the libraries")
            programs.configure(processor)
    for processor in processors:
        say(processor, "building the programs")
        programs.build(processor, "portable", jobs)
        if processor == "aarch64":
            programs.build("x86_64", "compile-for-arm", jobs)
        pack(processor, guests)


def main() -> int:
    parser = argparse.ArgumentParser(prog="dist", description=__doc__)
    parser.add_argument("--processors", nargs="+", choices=ARCHITECTURES, required=True)
    parser.add_argument("--guests", nargs="*", choices=pack_guest_wheels.LIBRARIES, default=[])
    parser.add_argument("--jobs", type=int, default=1)
    try:
        make(**vars(parser.parse_args()))
    except (DistError, ProvideError, pack_guest_wheels.PackError) as error:
        print(f"dist: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
