"""A program that ignores SIGCHLD, or reaps every child, takes the statuses of Cloche's children."""

import os
import signal
import subprocess
import sys

import pytest
from support.cli import cloche
from support.wheels import make_wheel

NO_WHEEL = "no pure-Python wheel for Python 3.13 matches 'late'"
REAP_ALL = """
def reap(*_):
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
signal.signal(signal.SIGCHLD, reap)
"""
HABITS = {"ignores": "signal.signal(signal.SIGCHLD, signal.SIG_IGN)", "reaps": REAP_ALL}
# On a thread, so that the handler runs while Cloche waits.
INSTALL_TWICE = """
def install():
    try:
        return cloche.run("import late; 'imported'", packages=["late"]).value
    except cloche.Error as error:
        return str(error)
with concurrent.futures.ThreadPoolExecutor() as pool:
    print(repr(pool.submit(install).result()))
    os.rename(*sys.argv[1:])
    print(pool.submit(install).result())
"""


@pytest.fixture
def env(tmp_path):
    """Pip's only source is the empty folder `wheels`."""
    (tmp_path / "wheels").mkdir()
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("PIP_")},
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(tmp_path / "wheels"),
        "XDG_STATE_HOME": str(tmp_path / "state"),
        "CLOCHE_CACHE_DIR": str(tmp_path / "cache"),
    }


def in_host(habit, program, *arguments, env):
    imports = "import cloche, concurrent.futures, contextlib, os, signal, sys"
    command = [sys.executable, "-c", f"{imports}\n{HABITS[habit]}\n{program}", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("habit", HABITS)
def test_a_pip_that_failed_is_an_error_and_is_not_remembered(habit, env, tmp_path):
    make_wheel(tmp_path, "late")
    (wheel,) = tmp_path.glob("*.whl")
    output = in_host(habit, INSTALL_TWICE, wheel, tmp_path / "wheels" / wheel.name, env=env)
    failure, success = output.splitlines()
    assert NO_WHEEL in failure
    assert success == "imported"


def test_the_command_does_not_inherit_the_habit(env):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    done = cloche("run", "--package=late", "-c", "1", env=env, preexec_fn=ignore)
    assert done.returncode == 125
    assert NO_WHEEL in done.stderr.decode()
