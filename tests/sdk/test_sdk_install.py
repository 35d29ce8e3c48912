"""Cloche as its users get it: from a wheel, from a git URL, and as a CMake package."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.cli import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

NOBODY = 65534
# Installing with this environment's build tools and flags lets the compiler cache do the work.
PIP_FLAGS = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--ignore-installed"]
PIP_FLAGS += ["--config-settings=cmake.define.CLOCHE_WERROR=ON"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def as_user(home, *command):
    """Runs with nothing of the checkout in reach, and not as root."""
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    environment = {"HOME": str(home), "PATH": f"{home.parent}/venv/bin:/usr/bin:/bin"}
    return run(*command, cwd=home, env=environment, **user)


@pytest.fixture
def home():
    """A user's folder, within one that everybody may read, as pytest's own are not."""
    with tempfile.TemporaryDirectory() as outside:
        Path(outside).chmod(0o755)
        (home := Path(outside, "home")).mkdir()
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
        yield home


def users_python():
    """This version of Python, where a user may run it: root's own is often in root's home."""
    system = Path(f"/usr/bin/python{sys.version_info.major}.{sys.version_info.minor}")
    return system if system.exists() else sys.executable


def install_and_use(source, home):
    venv = home.parent / "venv"
    run(users_python(), "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "install", *PIP_FLAGS, "--prefix", venv, source)
    assert (venv / "bin/cloche").read_bytes().startswith(b"\x7fELF")
    assert as_user(home, "cloche", "run", "-c", "print(6 * 7)") == "42\n"
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    check = "import cloche; print(cloche.run('6 * 7', language='js').value, cloche.__file__)"
    last_line = as_user(home, "python", "-c", f"{example}\n{check}").splitlines()[-1]
    assert last_line.startswith(f"42 {venv}/")


def test_from_the_wheel(home):
    run("make", "wheel", cwd=ROOT)
    install_and_use(max((ROOT / "dist").glob("*.whl"), key=os.path.getmtime), home)


@pytest.mark.long
def test_from_a_git_url(home, tmp_path):
    """The repository is a new one with the checkout's files, so that edits count uncommitted."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listing.split("\0")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ["init"], ["add", "."], ["commit", "--no-verify", "--no-gpg-sign", "-m", "all"]:
        run("git", *author, *step, cwd=tmp_path)
    install_and_use(f"git+{tmp_path.as_uri()}", home)


def test_the_cmake_package(home):
    prefix, out = home.parent / "prefix", home.parent / "out"
    run("cmake", "--install", ROOT / "build", "--prefix", prefix)
    run("cmake", "-S", ROOT / "examples/embedding", "-B", out, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", out)
    expected = "ok: no value\nok: Hello, World!\nerror: text must be a string\n"
    assert as_user(home, out / "embedding") == expected
