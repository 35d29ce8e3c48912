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


def stem_of(name: str) -> str:
    return f"{name.replace('-', '_')}-{VERSION}"


def wheel_path(folder: Path, name: str, platform: str) -> Path:
    return folder / f"{stem_of(name)}-py3-none-{platform}.whl"


def write_wheel(
    folder: Path,
    name: str,
    platform: str,
    members: Mapping[str, Path | bytes],
    fields: Iterable[tuple[str, str]],
    description: str = "",
) -> Path:
    """`members` go by their names in the archive. `platform` may be several tags, joined by dots.

    If it fails, it leaves no wheel.
    """
    common = [("Metadata-Version", "2.4"), ("Name", name), ("Version", VERSION)]
    common.append(("Requires-Python", PROJECT["requires-python"]))
    metadata = "".join(f"{key}: {value}\n" for key, value in [*common, *fields])
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platform.split("."))
    is_pure = str(platform == "any").lower()
    information = {
        "METADATA": f"{metadata}\n{description}",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: cloche\nRoot-Is-Purelib: {is_pure}\n{tags}",
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = wheel_path(folder, name, platform)
    try:
        with WheelFile(path, "w") as wheel:
            for member, content in members.items():
                wheel.writestr(
                    member, content if isinstance(content, bytes) else content.read_bytes()
                )
            for member, text in information.items():
                wheel.writestr(f"{stem_of(name)}.dist-info/{member}", text)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path
