#!/usr/bin/env python3
"""Check the layout, the lint rules and the types of the files that git knows or would add."""

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import npm_install
import tidy

ROOT = Path(__file__).resolve().parent.parent
NODE_TOOLS = ROOT / "tools" / "node"
DATA = ROOT / "tests" / "habits"
TYPED_PARTS = {"tools", "sdk", "guest", "bench", "examples", "src"}
C_SOURCES = (".c", ".cc")
PYTHON = (".py", ".pyi")
TYPESCRIPT = (".ts", ".mts", ".cts")
JAVASCRIPT = (".js", ".mjs", ".cjs")

# A title, and a function that returns its findings or nothing.
Check = tuple[str, Callable[[], str]]


def git_files(paths: Sequence[Path]) -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    names = subprocess.check_output([*command, *paths], cwd=ROOT, text=True).split("\0")
    files = {ROOT / name for name in names}
    return sorted(file for file in files if file.is_file() and not file.is_relative_to(DATA))


def having(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def nearest(file: Path, name: str) -> Path | None:
    """The closest folder above `file`, within the project, that holds `name`."""
    folders = (folder for folder in file.parents if folder.is_relative_to(ROOT))
    return next((folder for folder in folders if (folder / name).exists()), None)


def is_test(file: Path) -> bool:
    return not {"test", "tests"}.isdisjoint(file.relative_to(ROOT).parts)


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return f"{command[0]} is not installed: run `make setup-checks`"
    if done.returncode == 0:
        return ""
    return done.stdout + done.stderr or f"it ended with status {done.returncode}"


def layout_checks(files: list[Path], rewrite: bool) -> Iterator[Check]:
    if c_files := having(files, ".h", *C_SOURCES):
        mode = ["-i"] if rewrite else ["--dry-run", "--Werror"]
        yield "clang-format", partial(run, "clang-format-19", *mode, *c_files)
    if python_files := having(files, *PYTHON):
        ruff = partial(run, sys.executable, "-m", "ruff")
        arguments: list[str | Path] = ["--force-exclude", *python_files]
        yield "ruff check", partial(ruff, "check", *(["--fix"] if rewrite else []), *arguments)
        yield "ruff format", partial(ruff, "format", *([] if rewrite else ["--diff"]), *arguments)


def mypy_checks(files: list[Path]) -> Iterator[Check]:
    """One run for each folder that has a mypy.ini, and for each other root of imports."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in having(files, *PYTHON):
        shadowed = file.suffix == ".py" and file.with_suffix(".pyi").exists()
        if file.relative_to(ROOT).parts[0] in TYPED_PARTS and not is_test(file) and not shadowed:
            import_root = next(up for up in file.parents if not (up / "__init__.py").exists())
            groups[nearest(file, "mypy.ini") or import_root].append(file)
    for folder, members in groups.items():
        part = folder.relative_to(ROOT)
        config = "mypy.ini" if (folder / "mypy.ini").exists() else ""
        options = [f"--config-file={config}", f"--cache-dir={ROOT / 'build' / 'mypy' / part}"]
        mypy = [sys.executable, "-m", "mypy", "--strict", *options]
        yield f"mypy {part}", partial(run, *mypy, *members, cwd=folder)
        # The pure wheel may use nothing that these systems lack.
        for system in ("darwin", "win32") if part == Path("sdk/python") else ():
            there = [f"--platform={system}", f"--cache-dir={ROOT / 'build' / 'mypy' / system}"]
            yield f"mypy {part} on {system}", partial(run, *mypy, *there, *members, cwd=folder)


def node_checks(files: list[Path]) -> Iterator[Check]:
    scripts = having(files, *TYPESCRIPT, *JAVASCRIPT)
    if not scripts:
        return
    programs = npm_install.install(NODE_TOOLS)
    options: list[str | Path] = ["--max-warnings=0", "--config", NODE_TOOLS / "eslint.config.js"]
    yield "eslint", partial(run, programs / "eslint", *options, *scripts)
    # The console's page is JavaScript whose types are in comments.
    sources = [file for file in having(files, *TYPESCRIPT) if not is_test(file)]
    sources += [file for file in scripts if (file.parent / "types.d.ts").exists()]
    for project in sorted(filter(None, {nearest(file, "tsconfig.json") for file in sources})):
        if package := nearest(project / "tsconfig.json", "package-lock.json"):
            npm_install.install(package)
        title = f"tsc {project.relative_to(ROOT)}"
        yield title, partial(run, programs / "tsc", "--noEmit", "--project", project)


def is_shell_script(file: Path) -> bool:
    if file.suffix:
        return file.suffix == ".sh"
    with file.open("rb") as content:
        first_line = content.readline(100).rstrip()
    return first_line.startswith(b"#!") and first_line.endswith(b"sh")


def deep_checks(files: list[Path]) -> Iterator[Check]:
    if scripts := [file for file in files if is_shell_script(file)]:
        # Recipes run under `bash -e`, which shellcheck cannot see, so a failed `cd` does stop them.
        # SC2191 takes a compiler's `-flag=a=b` in an array for an assignment.
        command = ["shellcheck", "-s", "bash", "-S", "warning", "-e", "SC2164,SC2191"]
        yield "shellcheck", partial(run, *command, *scripts)
    yield from mypy_checks(files)
    yield from node_checks(files)
    for source in having(files, *C_SOURCES):
        # A recipe's own C compiles only inside the sources that the recipe unpacks.
        if not source.is_relative_to(ROOT / "third_party"):
            yield f"clang-tidy {source.relative_to(ROOT)}", partial(tidy.check, source)


def count_failures(checks: list[Check], jobs: int) -> int:
    failures = 0
    with ThreadPoolExecutor(jobs) as pool:
        for title, outcome in [(title, pool.submit(check)) for title, check in checks]:
            if findings := outcome.result():
                failures += 1
                print(f"--- {title}\n{findings.rstrip()}", flush=True)
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE", help="files or folders")
    parser.add_argument("--format", action="store_true", help="only rewrite the files' layout")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    paths = [path.resolve() for path in arguments.paths]
    for path in paths:
        if not path.exists() or not path.is_relative_to(ROOT):
            parser.error(f"{path} is not a file or folder of this checkout")

    files = git_files(paths)
    checks = list(layout_checks(files, rewrite=arguments.format))
    if not arguments.format:
        checks += deep_checks(files)
    # Two tools must not rewrite one file at once.
    failures = count_failures(checks, 1 if arguments.format else arguments.jobs)
    print(f"{len(checks) - failures} of {len(checks)} checks passed, on {len(files)} files")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
