"""tools/pack_guest_wheels.py, on a small stand-in for a guest."""

import io
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.cli import ROOT

LARGEST = 100_000
X86, ARM = "manylinux_2_28_x86_64", "manylinux_2_28_aarch64"


@pytest.fixture
def runtime(tmp_path):
    (folder := tmp_path / "runtime" / "licenses" / "data").mkdir(parents=True)
    (folder / "numpy.txt").write_text("a licence")
    chance = random.Random(20)
    layers = "a.layer", "b+c.layer", "d.layer"
    for ending in "wasm", "image", "packages", "plain.cwasm", "metered.cwasm", *layers:
        content = chance.randbytes(100 if ending == "packages" else 35_000) + bytes(LARGEST // 10)
        (tmp_path / "runtime" / f"python-data.{ending}").write_bytes(content)
    return tmp_path / "runtime"


def pack(runtime, platform):
    command = [sys.executable, ROOT / "tools/pack_guest_wheels.py", "data", runtime]
    command += [runtime.parent / "dist", f"--platform={platform}", f"--largest={LARGEST}"]
    return subprocess.run(command, capture_output=True, text=True)


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_pip_puts_each_platforms_guest_together_again(runtime, tmp_path):
    dist = tmp_path / "dist"
    (runtime / "python.image").write_text("the plain guest")
    assert "cloche-data-warm-2" in pack(runtime, X86).stderr
    of_x86 = files_in(runtime)
    (runtime / "python-data.plain.cwasm").write_text("code for Arm")
    assert "warm" not in pack(runtime, ARM).stderr
    assert max(path.stat().st_size for path in dist.iterdir()) < LARGEST

    subprocess.check_output([sys.executable, ROOT / "tools/pack_pure_wheel.py", dist])
    (dist / "websockets-15-py3-none-any.whl").write_bytes(empty_wheel("websockets", 15))
    for platform, expected in (X86, of_x86), (ARM, files_in(runtime)):
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-compile"]
        pip += ["--only-binary=:all:", f"--platform={platform}", "--target", tmp_path / platform]
        subprocess.check_call([*pip, "--find-links", dist, "cloche-data"])
        del expected[Path("python.image")]
        assert files_in(tmp_path / platform / "libexec/cloche") == expected


def empty_wheel(name, version):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as wheel:
        folder = f"{name}-{version}.dist-info"
        wheel.writestr(
            f"{folder}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(f"{folder}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{folder}/RECORD", "")
    return content.getvalue()


def test_code_of_another_module_does_not_stay(runtime, tmp_path):
    pack(runtime, X86)
    (runtime / "python-data.wasm").write_text("another module")
    written = pack(runtime, ARM).stdout.split()
    assert {*map(Path, written)} == {*(tmp_path / "dist").iterdir()}


def test_what_cannot_be_packed_is_an_error(runtime, tmp_path):
    (runtime / "python-data.metered.cwasm").write_bytes(random.Random(1).randbytes(LARGEST))
    done = pack(runtime, X86)
    assert done.returncode == 1 and f"must be under {LARGEST}" in done.stderr
    assert not [*tmp_path.glob("dist/*metered*")]
    (runtime / "python-data.image").unlink()
    assert "python-data.image; `cmake --install" in pack(runtime, X86).stderr
