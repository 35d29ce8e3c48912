"""Hard limits under systemd with cgroup v2, for the shipped unit and for a user's own programs."""

import json
from pathlib import Path

import pytest
from doors.server.calls import control, printed
from hosts.operating import (
    PATIENCE,
    attempt,
    check_a_restart_keeps_a_sandbox,
    key_in,
    lend_kernels,
    server_with,
    shell,
)
from support.guide import examples_under
from support.leaks import eventually

CLOCHE = "/opt/cloche/bin/cloche"
UNIT = Path("/sys/fs/cgroup/system.slice/cloche.service")
AS_USER = (
    "cd /home/ordinary/project; HOME=/home/ordinary XDG_RUNTIME_DIR=/run/user/1000 "
    "PATH=$PATH:/opt/cloche/bin setpriv --reuid 1000 --regid 1000 --clear-groups"
)
IN_SCOPE = f"{AS_USER} systemd-run --user --scope --quiet"
IN_SERVICE = (
    "systemd-run --pipe --wait --quiet --collect --working-directory /home/ordinary/project"
)
FILL = f"{CLOCHE} exec --json --memory 32M -- dd if=/dev/zero of=/dev/null count=1 bs="
WHICH_LIMITER = f"{CLOCHE} exec --verbose -- true"


@pytest.fixture(scope="module")
def user(installed):
    shell("systemctl start dbus user@1000")
    shell("install -d -o ordinary /home/ordinary/.cache /home/ordinary/project")
    lend_kernels("/home/ordinary/.cache/cloche", "ordinary")


@pytest.fixture(scope="module")
def server(installed):
    (example,) = examples_under("Run it under systemd")
    *preparation, start = example.splitlines()
    shell("\n".join(preparation))
    lend_kernels("/var/cache/cloche", "cloche")
    shell(start)
    yield server_with(key_in("/etc/cloche.env"))
    shell("systemctl disable --now cloche")
    assert not UNIT.exists()


def memory_limits():
    return {path.read_text().strip() for path in UNIT.glob("cloche-*/memory.max")}


@pytest.mark.parametrize(
    "start",
    [
        f"{IN_SCOPE} -p Delegate=yes",
        f"{IN_SERVICE} -p Delegate=yes -p User=ordinary",
        f"{IN_SERVICE} -p Delegate=yes",
    ],
    ids=["a user's scope", "a user's service", "root's service"],
)
def test_a_delegated_cgroup_gives_a_hard_limit(user, start):
    # The shell is in the cgroup too, and the later commands start in the leaf.
    script = f"{FILL}16M; {FILL}48M; {FILL}16M; cat /proc/self/cgroup"
    *results, cgroup = shell(f"{start} sh -c '{script}'").splitlines()
    under, over, afterwards = map(json.loads, results)
    assert (under["status"], over["status"], afterwards["status"]) == ("ok", "out_of_memory", "ok")
    assert "(cgroup v2)" in over["error"]["message"]
    assert over["usage"]["peak_memory_bytes"] <= 32 << 20
    assert cgroup.endswith("/cloche.host") and cgroup.count("cloche.host") == 1


@pytest.mark.parametrize(
    "start",
    [IN_SCOPE, f"{IN_SERVICE} -p User=ordinary", IN_SERVICE],
    ids=["a user's scope", "a user's service", "root's service"],
)
def test_a_cgroup_that_is_not_delegated_is_left_alone(user, start):
    output = shell(f"{start} sh -c '{WHICH_LIMITER}; cat /proc/self/cgroup'")
    assert "sampling" in output
    assert "cloche.host" not in output


def test_threads_that_start_at_once_all_get_a_cgroup(user):
    program = """
import cloche, concurrent.futures, glob
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    sessions = list(pool.map(lambda _: cloche.Session(tier="jail", language="bash"), range(4)))
own = open("/proc/self/cgroup").read().strip().removeprefix("0::")
print(len(glob.glob(f"/sys/fs/cgroup{own}/../cloche-*-jail-*")))
"""
    python = f"/opt/cloche/bin/python -c '{program}'"
    assert int(shell(f"{IN_SCOPE} -p Delegate=yes {python}")) >= 4


def test_a_cgroup_that_is_named_or_is_a_containers_root_gets_its_controllers(installed):
    script = f"""
        cd /tmp; mkdir /sys/fs/cgroup/named /sys/fs/cgroup/container
        CLOCHE_CGROUP=/sys/fs/cgroup/named {WHICH_LIMITER}
        echo $$ > /sys/fs/cgroup/container/cgroup.procs
        unshare --cgroup --mount sh -ec \\
          'umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; {WHICH_LIMITER}'"""
    assert shell(script).count("cgroup v2") == 2


def test_the_doctor_names_the_cures_and_they_work(user):
    # Its first lines are enough, and the closed pipe ends it.
    advice = attempt(f"{IN_SCOPE} cloche doctor --tier jail | head -n 3").stdout
    assert "systemd-run --user --scope -p Delegate=yes" in advice
    assert "/opt/cloche/libexec/cloche/deploy/cloche.service" in advice
    (example,) = examples_under("Give your own program hard limits")
    report = shell(f"{AS_USER} {example}")
    assert "jail: works" in report and "sampled" not in report


def test_the_unit_has_hard_limits_and_outlasts_a_sandbox_that_meets_one(server):
    main = shell("systemctl show --value -p MainPID cloche")
    box = server.create(timeout=3600)
    assert printed(server, box, "print(len(b'x' * (64 << 20)) >> 20)") == "64"
    shell("systemctl daemon-reload")
    assert memory_limits() == {str(1 << 30)}
    assert "Memory" in printed(server, box, "hoard = b'x' * (1100 << 20)")
    assert "\noom_kill 0" not in (UNIT / "memory.events").read_text()
    assert printed(server, box, "print('again')") == "again"
    assert control(server, "DELETE", box).status == 204
    assert shell("systemctl show --value -p MainPID cloche") == main
    assert server.key not in shell("journalctl --unit cloche")


def test_a_restart_keeps_a_sandbox(server):
    check_a_restart_keeps_a_sandbox(server, "systemctl restart cloche")


def test_a_server_that_is_killed_comes_back_with_its_limits(server):
    server.create(timeout=3600)
    shell("systemctl kill --kill-whom=main --signal=KILL cloche")
    eventually(lambda: shell("systemctl show --value -p NRestarts cloche") == "1", PATIENCE)
    server_with(server.key).create(timeout=3600)
    assert memory_limits() == {str(1 << 30)}


def test_ubuntus_profile_is_taken_by_apparmor_4_and_attaches_to_the_jail(user):
    # This kernel lacks Ubuntu's restriction, so the rule that lifts it is only parsed.
    newer = "/opt/newer-apparmor"
    for folder in "proc", "sys/kernel/security":
        shell(f"mkdir -p {newer}/{folder}")
    shell(f"mount -t proc none {newer}/proc; mount -t securityfs none {newer}/sys/kernel/security")
    (example,) = examples_under("Allow the jail on Ubuntu")
    parser = f"chroot {newer} apparmor_parser"
    copy, load = example.splitlines()
    shell(copy.replace("/etc", f"{newer}/etc") + "\n" + load.replace("apparmor_parser", parser))
    label = f"{AS_USER} cloche exec -- cat /proc/self/attr/apparmor/current"
    assert shell(label) == "cloche-jail (unconfined)"
    shell(f"{parser} --remove /etc/apparmor.d/cloche-jail")
    shell(f"{parser} --skip-kernel-load < deploy/apparmor/cloche-container")
