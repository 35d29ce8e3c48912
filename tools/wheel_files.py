"""Writes wheels from files that are already there, so that no build backend is needed."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wheel.wheelfile import WheelFile  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parent.parent
PROJECT: dict[str, Any] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
(VERSION,) = re.findall(r"project\(cloche VERSION ([0-9.]+)", (ROOT / "CMakeLists.txt").read_text())
ANY_PYTHON = "py3-none"
#: PyPI takes no larger file.
LARGEST_WHEEL = 100_000_000


def stem_of(name: str) -> str:
    return f"{name.replace('-', '_')}-{VERSION}"


def wheel_path(folder: Path, name: str, platform: str, python: str = ANY_PYTHON) -> Path:
    return folder / f"{stem_of(name)}-{python}-{platform}.whl"


def entry_points() -> bytes:
    return "".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        for group, points in PROJECT["entry-points"].items()
    ).encode()


def write_wheel(
    folder: Path,
    name: str,
    platform: str,
    members: Mapping[str, Path | bytes],
    fields: Iterable[tuple[str, str]],
    description: str = "",
    python: str = ANY_PYTHON,
) -> Path:
    """`members` go by their names in the archive. `platform` may be several tags, joined by dots.

    If it fails, it leaves no wheel.
    """
    common = [("Metadata-Version", "2.4"), ("Name", name), ("Version", VERSION)]
    common.append(("Requires-Python", PROJECT["requires-python"]))
    metadata = "".join(f"{key}: {value}\n" for key, value in [*common, *fields])
    tags = "".join(f"Tag: {python}-{tag}\n" for tag in platform.split("."))
    is_pure = str(platform == "any").lower()
    information = {
        "METADATA": f"{metadata}\n{description}",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: cloche\nRoot-Is-Purelib: {is_pure}\n{tags}",
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = wheel_path(folder, name, platform, python)
    try:
        with WheelFile(path, "w") as wheel:
            for member, content in members.items():
                if isinstance(content, bytes):
                    wheel.writestr(member, content)
                else:
                    # This keeps a program's mode.
                    wheel.write(str(content), member)
            for member, text in information.items():
                wheel.writestr(f"{stem_of(name)}.dist-info/{member}", text)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path
