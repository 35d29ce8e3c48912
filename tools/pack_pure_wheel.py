#!/usr/bin/env python3
"""Pack the Python SDK as a client for every system, and print the wheel's path.

sdk/python/pure/_native takes the native module's place.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from wheel_files import PROJECT, ROOT, VERSION, entry_points, stem_of, write_wheel

SDK = ROOT / "sdk/python"
#: These extras hold guests, of which a client runs none. The server needs them.
FOR_A_RUNTIME = ("data", "science")


def members() -> dict[str, Path | bytes]:
    found: dict[str, Path | bytes] = {}
    for folder in SDK / "cloche", SDK / "pure":
        for path in sorted([*folder.rglob("*.py"), *folder.glob("py.typed")]):
            found[f"cloche/{path.relative_to(folder).as_posix()}"] = path
    stand_in = (SDK / "pure/_native/__init__.py").read_bytes()
    found["cloche/_native/__init__.py"] = stand_in.replace(b"@VERSION@", VERSION.encode())
    stubs = (SDK / "cloche/_native.pyi").read_bytes()
    found["cloche/_native/__init__.pyi"] = stubs.replace(b"from ._", b"from .._")
    information = f"{stem_of('cloche')}.dist-info"
    found[f"{information}/licenses/LICENSE"] = ROOT / "LICENSE"
    found[f"{information}/entry_points.txt"] = entry_points()
    return found


def fields() -> Iterator[tuple[str, str]]:
    extras = PROJECT["optional-dependencies"]
    yield "Summary", PROJECT["description"]
    yield "License-Expression", PROJECT["license"]
    yield "License-File", "LICENSE"
    yield "Description-Content-Type", "text/markdown"
    # Markers cannot tell every system that this wheel is for, such as Linux with musl.
    for requirement in [*extras["remote"], *PROJECT["dependencies"]]:
        yield "Requires-Dist", requirement
    for name, requirements in extras.items():
        extra = name.replace("_", "-")
        yield "Provides-Extra", extra
        for requirement in [] if name in FOR_A_RUNTIME else requirements:
            yield "Requires-Dist", f'{requirement}; extra == "{extra}"'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    manual = (ROOT / PROJECT["readme"]).read_text()
    print(write_wheel(parser.parse_args().folder, "cloche", "any", members(), fields(), manual))


if __name__ == "__main__":
    main()
