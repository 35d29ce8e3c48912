"""Lays out the read-only files. CPython 3.13 must run this, because it writes .pyc files."""

import argparse
import errno
import json
import os
import py_compile
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARY = Path("usr/local/lib/python3.13")
# These need a display, a terminal or processes, or are only for testing CPython.
LEFT_OUT = {
    "__phello__",
    "curses",
    "ensurepip",
    "idlelib",
    "site-packages",
    "test",
    "tkinter",
    "turtle.py",
    "turtledemo",
    "venv",
}


def files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (Path(parent, name).relative_to(folder) for name in names)


def plan(arguments: argparse.Namespace) -> dict[Path, Path]:
    """The source of each file, by its path in the guest."""
    stdlib = arguments.source / "Lib"
    ours = Path(__file__).parent / "lib"
    files = {path: stdlib / path for path in files_in(stdlib) if path.parts[0] not in LEFT_OUT}
    files[Path("LICENSE.txt")] = arguments.source / "LICENSE"
    files |= {Path(path.name): path for path in arguments.cpython.glob("_sysconfigdata_*.py")}
    files |= {
        "site-packages" / path: arguments.wheels / path for path in files_in(arguments.wheels)
    }
    for path in files_in(ours):
        if path.parent.name != "substitutes":
            files[path] = ours / path
        elif path.name != "__init__.py":
            files[Path(path.name)] = ours / path
    return {LIBRARY / path: source for path, source in files.items() if path.suffix != ".pyi"}


def place(source: Path, root: Path, path: Path) -> list[Path]:
    """Copies and compiles a file unless it is there already. Returns what belongs to it."""
    target = root / path
    compiled = target.parent / "__pycache__" / f"{target.stem}.{sys.implementation.cache_tag}.pyc"
    made = [target, compiled] if path.suffix == ".py" else [target]
    if not all(map(Path.exists, made)) or target.read_bytes() != source.read_bytes():
        target.parent.mkdir(parents=True, exist_ok=True)
        if compiled in made:
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            py_compile.compile(
                str(source), str(compiled), f"/{path}", doraise=True, invalidation_mode=unchecked
            )
        shutil.copyfile(source, target)
    return made


def linux_errors() -> str:
    numbers = {name: getattr(errno, name) for name in dir(errno) if name.startswith("E")}
    return json.dumps({name: [number, os.strerror(number)] for name, number in numbers.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "cpython", "wheels", "root"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    root = arguments.root
    wanted = {
        made for path, source in plan(arguments).items() for made in place(source, root, path)
    }
    for stale in {path for path in root.rglob("*") if path.is_file()} - wanted:
        stale.unlink()
    (root / LIBRARY / "_cloche/linux_errors.json").write_text(linux_errors())
    # `platform` reads `sys.executable`, and CPython's start-up looks for the folder.
    for empty in (root / "usr/local/bin/python3", root / LIBRARY / "lib-dynload/.keep"):
        empty.parent.mkdir(exist_ok=True)
        empty.touch()


if __name__ == "__main__":
    main()
