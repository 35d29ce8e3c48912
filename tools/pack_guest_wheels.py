#!/usr/bin/env python3
"""Pack the data or the science guest as wheels that an index accepts, and print their paths.

`cloche-KIND` holds the module and its image, and requires the other wheels. All their files go
where the wheel `cloche` has its own guests. Only precompiled code is particular to a platform, so
the packing of a second platform into the same folder leaves the other wheels as they are.
"""

import argparse
import os
import sys
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from wheel_files import LARGEST_WHEEL, VERSION, stem_of, wheel_path, write_wheel

LIBRARIES = {
    "data": "numpy, pandas and matplotlib",
    "science": "scipy, scikit-learn, statsmodels and seaborn, with numpy, pandas and matplotlib,",
}
#: How full a wheel is planned, since its size is only estimated.
FILL = 0.85
SAMPLE, STRIDE = 64 << 10, 512 << 10


class PackError(Exception):
    """The message says why."""


class Part(NamedTuple):
    name: str
    platform: str
    files: list[Path]


def packed_size(path: Path) -> float:
    """An estimate, from samples."""
    size = path.stat().st_size
    read = packed = 0
    with path.open("rb") as file:
        for offset in range(0, size, STRIDE):
            file.seek(offset)
            read += len(sample := file.read(SAMPLE))
            packed += len(zlib.compress(sample))
    return size * packed / max(read, 1)


def split(name: str, platform: str, files: list[Path], largest: int) -> list[Part]:
    """As many wheels as the files need: `name`, `name-2` and so on."""
    parts: list[Part] = []
    room = 0.0
    for file in files:
        if (size := packed_size(file)) > room or not parts:
            parts.append(Part(f"{name}-{len(parts) + 1}" if parts else name, platform, []))
            room = largest * FILL
        parts[-1].files.append(file)
        room -= size
    return parts


def plan(kind: str, runtime: Path, platform: str, largest: int) -> list[Part]:
    """The first requires the others. Their names are the same for every platform."""
    name, stem = f"cloche-{kind}", runtime / f"python-{kind}"
    endings = "image", "packages", "wasm", "plain.cwasm", "metered.cwasm"
    *guest, plain, metered = files = [Path(f"{stem}.{ending}") for ending in endings]
    licenses = runtime / "licenses" / kind
    if missing := [str(path) for path in [*files, licenses] if not path.exists()]:
        raise PackError(f"there is no {missing[0]}; `cmake --install --component {kind}` makes it")
    texts = sorted(path for path in licenses.rglob("*") if path.is_file())
    return [
        *split(name, "any", [*texts, *guest], largest),
        *split(f"{name}-warm", "any", sorted(runtime.glob(f"{stem.name}.*.layer")), largest),
        Part(f"{name}-code", platform, [plain]),
        Part(f"{name}-metered", platform, [metered]),
    ]


def members_of(part: Part, runtime: Path) -> dict[str, Path]:
    folder = f"{stem_of(part.name)}.data/data/libexec/cloche"
    return {f"{folder}/{file.relative_to(runtime)}": file for file in part.files}


def is_current(path: Path, members: dict[str, Path], needs: list[str]) -> bool:
    try:
        with zipfile.ZipFile(path) as wheel:
            held = {each.filename: each.CRC for each in wheel.infolist()}
            (metadata,) = (wheel.read(name).decode() for name in held if name.endswith("/METADATA"))
    except (OSError, ValueError, zipfile.BadZipFile):
        return False
    required = [line.split()[1] for line in metadata.splitlines() if line.startswith("Requires-D")]
    data = {name: checksum for name, checksum in held.items() if ".dist-info/" not in name}
    wanted = {name: zlib.crc32(file.read_bytes()) for name, file in members.items()}
    return required == needs and data == wanted


def pack(kind: str, runtime: Path, folder: Path, platform: str, largest: int) -> list[Path]:
    parts = plan(kind, runtime, platform, largest)
    paths = [wheel_path(folder, part.name, part.platform) for part in parts]

    def needs(part: Part) -> list[str]:
        names = ["cloche", *(other.name for other in parts[1:])] if part is parts[0] else []
        return [f"{name}=={VERSION}" for name in names]

    def write(part: Part) -> None:
        print(f"Compressing {part.name}\n", end="", file=sys.stderr)
        fields = [("Summary", f"{LIBRARIES[kind]} for Cloche's wasm tier")]
        fields += [("Requires-Dist", need) for need in needs(part)]
        path = write_wheel(folder, part.name, part.platform, members_of(part, runtime), fields)
        if (size := path.stat().st_size) >= largest:
            path.unlink()
            raise PackError(f"{path.name} would have {size} bytes, and must be under {largest}")

    stale = [
        part
        for part, path in zip(parts, paths, strict=True)
        if not is_current(path, members_of(part, runtime), needs(part))
    ]
    if any(part.platform == "any" for part in stale):
        # Code that was compiled from another module must never be installed beside this one.
        for old in {*folder.glob(f"cloche_{kind}_*-{VERSION}-*.whl")}.difference(paths):
            print(f"Removing {old}, which is of another build", file=sys.stderr)
            old.unlink()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(write, stale))
    return paths


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=LIBRARIES)
    parser.add_argument("runtime", type=Path, help="an installation's libexec/cloche")
    parser.add_argument("folder", type=Path, help="where the wheels go")
    parser.add_argument("--platform", default=f"linux_{os.uname().machine}", help="of the code")
    parser.add_argument("--largest", type=int, default=LARGEST_WHEEL, metavar="BYTES")
    try:
        print(*pack(**vars(parser.parse_args())), sep="\n")
    except PackError as error:
        print(f"pack_guest_wheels: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
