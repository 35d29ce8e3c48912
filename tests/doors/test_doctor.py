"""cloche doctor."""

import fcntl
import json
import os
import shutil
import signal
import subprocess

import pytest
from support import jail
from support.cli import CLOCHE, cloche
from support.leaks import eventually

RUNTIME = CLOCHE.parent.parent / "libexec" / "cloche"
LIMITS = ["timeout", "cpu time", "fuel", "interrupt", "output", "disk", "processes", "memory"]
WALLS = ["host files", "environment", "host processes", "mount", "network", "allowed hosts"]

# To the doctor, a jail with this kernel has no disk limit, and has a variable of the host's.
FAULTS = """
import os
def write(file, data, real=os.write):
    on_disk = os.readlink(f"/proc/self/fd/{file}").startswith("/work/")
    return len(data) if on_disk else real(file, data)
os.write = write
os.environ["CLOCHE_DOCTOR_HIDDEN"] = "leaked"
"""


def doctor(*flags, **variables):
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return cloche("doctor", *flags, env=env, timeout=1200, text=True, stdin="")


def tiers_in(process):
    return {report["tier"]: report for report in json.loads(process.stdout)["tiers"]}


@pytest.mark.parametrize("tier", ["wasm", "jail", "gvisor", "vm"])
def test_every_limit_and_wall_holds(tier, tmp_path):
    if tier in ("gvisor", "vm"):
        assert cloche("image", "build", timeout=3600).returncode == 0
    process = doctor("--json", "--tier", tier, "--accel", "tcg", TMPDIR=tmp_path)
    assert process.returncode == 0, process.stdout
    assert json.loads(process.stdout)["ok"] is True
    (report,) = tiers_in(process).values()
    assert (report["tier"], report["works"], report["problem"]) == (tier, True, None)
    checks = {check["name"]: check for check in report["checks"]}
    assert list(checks) == LIMITS + WALLS
    assert all(check["held"] for check in checks.values())
    assert checks["disk"]["set"] == "8 MiB"
    assert checks["disk"]["measured"].startswith("ENOSPC at ")
    assert any("Emulation" in note for note in report["notes"]) == (tier == "vm")
    assert not list(tmp_path.iterdir())


def test_what_does_not_hold_is_named_and_fails_the_command(tmp_path):
    shutil.copytree(RUNTIME / "kernels", tmp_path / "kernels")
    for program in jail.NATIVE_PROGRAMS:
        (tmp_path / program).symlink_to(RUNTIME / program)
    start = tmp_path / "kernels/python/start.py"
    start.write_text(FAULTS + start.read_text())
    process = doctor("--tier", "jail", CLOCHE_RUNTIME_DIR=tmp_path)
    assert process.returncode == 1, process.stdout
    rows = [" ".join(line.split()) for line in process.stdout.splitlines()]
    assert rows[0] == "jail: works"
    disk, environment = (row for row in rows if row.startswith("FAILS"))
    assert disk == "FAILS disk 8 MiB it was not stopped at 24 MiB"
    assert environment.startswith("FAILS environment one variable 1 of ")
    assert rows[-1].endswith("hold: 12 of 14.")


def test_a_tier_that_does_not_work_has_its_cure(tmp_path):
    process = doctor("--json", "--tier=gvisor", "--tier=vm", PATH=tmp_path)
    assert process.returncode == 2
    assert json.loads(process.stdout)["ok"] is False
    tiers = tiers_in(process)
    assert "apt-get install runsc" in tiers["gvisor"]["problem"]
    assert "apt-get install qemu" in tiers["vm"]["problem"]
    assert not any(report["works"] or report["checks"] for report in tiers.values())


def test_it_builds_no_image(tmp_path):
    process = doctor("--tier=gvisor", CLOCHE_CACHE_DIR=tmp_path)
    assert process.returncode == 2
    assert "gvisor: does not work here" in process.stdout
    assert "cloche image build" in process.stdout
    assert not list(tmp_path.rglob("*.erofs"))
    assert "absent" in doctor("--tier=gvisor", "--image=absent").stdout


def test_a_host_without_user_namespaces_is_healthy_with_wasm_alone():
    # The setting is that of a namespace which the test makes for itself.
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" doctor --json'
    with jail.acting_as(None) as user:
        process = user.host("unshare", "--map-root-user", "sh", "-c", script, CLOCHE)
    assert process.returncode == 0, process
    tiers = tiers_in(process)
    assert tiers.pop("wasm")["works"]
    assert list(tiers) == ["jail", "gvisor", "vm"]
    assert all("max_user_namespaces" in report["problem"] for report in tiers.values())


def test_a_user_with_no_cgroup_is_told_and_the_limits_still_hold(user):
    limiter = user.exec("true", "--verbose").stderr
    process = user.cloche("doctor", "--tier=jail")
    assert process.returncode == 0, process.stdout
    for cure in "CLOCHE_CGROUP", "Delegate=yes", "deploy/cloche.service":
        assert (cure in process.stdout) == ("sampling" in limiter)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--tier=auto", "wasm, jail, gvisor or vm"), ("--tier=", "--tier"), ("--accel=x", "--accel")],
)
def test_bad_flags(flag, cause):
    process = doctor(flag)
    assert (process.returncode, process.stdout) == (125, "")
    assert cause in process.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_folder(tmp_path, number):
    # Its first line blocks on a full pipe, so the doctor cannot have finished.
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([CLOCHE, "doctor", "--tier=wasm"], stdout=writing, env=env) as process:
        try:
            eventually(lambda: list(tmp_path.glob("cloche-doctor-*/hidden")), seconds=120)
            process.send_signal(number)
            assert process.wait(120) == -number
        finally:
            os.close(reading)
            os.close(writing)
    assert not list(tmp_path.iterdir())


def test_a_reader_that_has_gone_leaves_no_folder(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with open(writing, "wb") as pipe:
        command = [CLOCHE, "doctor", "--tier=wasm"]
        process = subprocess.run(command, stdout=pipe, env=env, timeout=600)
    assert process.returncode == -signal.SIGPIPE
    assert not list(tmp_path.iterdir())
