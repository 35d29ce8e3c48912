"""What an index, a loader and a lawyer would ask of the files in dist/."""

import re
import zipfile
from pathlib import Path

import pytest
from support.environments import python_with
from support.roots import DIST, packaged, run

WHEELS = sorted(DIST.glob("cloche-*-manylinux*.whl"))
#: glibc loads libgcc_s itself, to end a thread.
OF_GLIBC = r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|gcc_s))\.so\.\d"
each_wheel = pytest.mark.parametrize("wheel", WHEELS, ids=lambda path: path.name)


@pytest.fixture(scope="module")
def auditor():
    return python_with(Path(__file__).with_name("auditwheel") / "requirements.txt")


def test_each_processor_has_both_wheels():
    for wheel in packaged("cloche-*-cp311-cp311-manylinux*.whl"):
        assert wheel.with_name(wheel.name.replace("cp311-cp311", "cp312-abi3")) in WHEELS


def test_an_index_takes_each_file():
    files = packaged("*.whl") + packaged("*.tgz")
    assert not [path.name for path in files if path.stat().st_size >= 100_000_000]


@each_wheel
def test_auditwheel_agrees_with_the_tag(auditor, wheel):
    shown = " ".join(run(auditor, "-m", "auditwheel", "show", wheel).split())
    minor, processor = re.search(r'platform tag: "manylinux_2_(\d+)_(\w+)"', shown).groups()
    assert int(minor) <= 28, shown
    assert wheel.name.endswith(f"manylinux_2_28_{processor}.whl")
    if "abi3" in wheel.name:
        run(auditor, "-m", "abi3audit", "--strict", wheel)


@each_wheel
def test_the_programs_need_only_glibc(wheel, tmp_path):
    dynamic = set()
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(".cwasm") or archive.open(name).read(4) != b"\x7fELF":
                continue
            shown = run("readelf", "-hdW", "--dyn-syms", archive.extract(name, tmp_path))
            assert ("AArch64" in shown) == ("aarch64" in wheel.name), name
            for needed in re.findall(r"Shared library: \[(.*)\]", shown):
                assert re.fullmatch(OF_GLIBC, needed), name
                dynamic.add(Path(name).name.split(".")[0])
            # The linker lets a module lack a function. These would fail only when it is loaded.
            imported = re.findall(r"GLOBAL +DEFAULT +UND (\S+)", shown)
            if "_native" in name:
                assert not [each for each in imported if not re.search("@|^_?Py", each)]
            # src/programs/portable/glibc_spawn.cc says why.
            assert not [each for each in imported if re.match("posix_spawn(?!attr)", each)], name
    assert dynamic == {"cloche", "cloche-proxy", "_native"}


@each_wheel
def test_each_linked_library_has_its_licence(wheel):
    with zipfile.ZipFile(wheel) as archive:
        texts = {
            Path(name).name: archive.read(name).decode()
            for name in archive.namelist()
            if "/libexec/cloche/licenses/" in name
        }
    assert texts["python-sdk.txt"].startswith("nanobind")
    headings = re.findall(r"======== (\S+)", texts["host.txt"] + texts["portable.txt"])
    linked = dict(line.split() for line in texts["versions.txt"].splitlines())
    assert "curl" in linked
    # SQLite is in the public domain, and libtinfo is the part of ncurses that is linked.
    for name in linked.keys() - {"libsqlite3", "libncurses"} | {"libtinfo"}:
        assert any(heading.startswith(name) for heading in headings), name
