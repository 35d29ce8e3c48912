#!/usr/bin/env python3
"""Pack what `make build` made as a wheel for machines like this one, and print its path."""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wheel_files import LARGEST_WHEEL, PROJECT, ROOT, entry_points, stem_of, write_wheel

SDK = ROOT / "sdk/python"


def license_files() -> list[str]:
    found = (path for pattern in PROJECT["license-files"] for path in ROOT.glob(pattern))
    return sorted(path.relative_to(ROOT).as_posix() for path in found)


def members(prefix: Path, module: Path) -> dict[str, Path | bytes]:
    stem = stem_of("cloche")
    found: dict[str, Path | bytes] = {f"cloche/{module.name}": module}
    for path in sorted((SDK / "cloche").rglob("*")):
        if path.suffix in {".py", ".pyi", ".typed"}:
            found[path.relative_to(SDK).as_posix()] = path
    # These go to the environment's prefix, so the command is the program itself.
    for path in filter(Path.is_file, sorted(prefix.rglob("*"))):
        found[f"{stem}.data/data/{path.relative_to(prefix)}"] = path
    found |= {f"{stem}.dist-info/licenses/{name}": ROOT / name for name in license_files()}
    return found | {f"{stem}.dist-info/entry_points.txt": entry_points()}


def fields() -> Iterator[tuple[str, str]]:
    yield "Summary", PROJECT["description"]
    yield "License-Expression", PROJECT["license"]
    yield "Description-Content-Type", "text/markdown"
    yield from (("License-File", name) for name in license_files())
    yield from (("Classifier", each) for each in PROJECT["classifiers"])
    yield from (("Requires-Dist", each) for each in PROJECT["dependencies"])
    for name, requirements in PROJECT["optional-dependencies"].items():
        extra = name.replace("_", "-")
        yield "Provides-Extra", extra
        yield from (("Requires-Dist", f'{each}; extra == "{extra}"') for each in requirements)


def write_runtime_wheel(folder: Path, prefix: Path, module: Path, tags: str, platform: str) -> Path:
    """`prefix` holds bin/ and libexec/. `tags` are those of the Python that `module` is for."""
    manual = (ROOT / PROJECT["readme"]).read_text()
    path = write_wheel(folder, "cloche", platform, members(prefix, module), fields(), manual, tags)
    if (size := path.stat().st_size) >= LARGEST_WHEEL:
        path.unlink()
        raise SystemExit(f"{path.name} would have {size} bytes, and must be under {LARGEST_WHEEL}")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    arguments = parser.parse_args()
    module = arguments.build / f"python/cloche/_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    python = f"cp3{sys.version_info.minor}"
    platform = sysconfig.get_platform().replace("-", "_")
    with tempfile.TemporaryDirectory(dir=arguments.build) as prefix:
        for component in "runtime", "python":
            command = ["cmake", "--install", arguments.build, "--strip", "--prefix", prefix]
            subprocess.check_call([*command, "--component", component], stdout=subprocess.DEVNULL)
        tags = f"{python}-{python}"
        print(write_runtime_wheel(arguments.folder, Path(prefix), module, tags, platform))


if __name__ == "__main__":
    main()
