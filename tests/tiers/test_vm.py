"""What is particular to the vm tier: QEMU, KVM, and the guest's own Linux."""

import os
import subprocess
from pathlib import Path

import cloche
import pytest
from support import leaks
from support.cli import CLOCHE
from support.cli import cloche as command_line
from support.guests import ACCEL, output_of

# One small machine serves every test here, and bash spares it the start of IPython.
SMALL = {
    "tier": "vm",
    "accel": ACCEL,
    "memory": "64M",
    "disk": "8M",
    "processes": 20,
    "timeout": 300,
}
FLAGS = ["-l", "bash", *(f"--{name}={value}" for name, value in SMALL.items())]


@pytest.fixture
def session():
    with cloche.Session(language="bash", **SMALL) as opened:
        yield opened


def error_of(*flags, **variables):
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    process = command_line("run", *flags, "-c", "echo ran", env=env, timeout=600)
    assert process.returncode != 0
    assert process.stdout == b""
    return process.stderr.decode()


def qemu_of(parent):
    """The /proc folder of the one QEMU beneath a process."""
    jailed = [pid for monitor in leaks.children(parent) for pid in leaks.children(monitor)]
    (pid,) = (pid for pid in jailed if "qemu" in Path(f"/proc/{pid}/comm").read_text())
    return Path(f"/proc/{pid}")


def test_a_missing_qemu_is_an_error_with_the_cure(tmp_path):
    assert "apt-get install qemu-system-x86" in error_of(*FLAGS, PATH=tmp_path)
    assert "CLOCHE_QEMU" in error_of(*FLAGS, CLOCHE_QEMU=tmp_path / "absent")


def test_a_qemu_that_fails_is_quoted():
    error = error_of(*FLAGS, CLOCHE_QEMU="/bin/cat")
    assert "QEMU exited with status 1" in error
    assert "invalid option" in error


def test_a_kernel_package_that_is_none_is_an_error_with_the_cure(tmp_path):
    (package := tmp_path / "linux.deb").write_text("not an archive")
    error = error_of(*FLAGS, CLOCHE_VM_KERNEL=package, CLOCHE_CACHE_DIR=tmp_path / "cache")
    assert "no guest kernel" in error
    assert "CLOCHE_VM_KERNEL" in error
    assert not list(tmp_path.glob("cache/vm/*.partial"))


def test_limits_that_no_machine_can_have_are_refused():
    assert "memory limit from 4 MiB" in error_of("--tier=vm", "--accel=tcg", "--memory=1M")
    assert "disk limit of at most" in error_of("--tier=vm", "--accel=tcg", "--disk=9000G")


def test_kvm_that_hangs_is_tried_once_and_never_replaced_by_emulation(tmp_path):
    # It stands for a QEMU whose guest hangs, whatever this host's KVM does.
    (tmp_path / "bin").mkdir()
    hanging = tmp_path / "bin" / "hanging"
    source = b"#include <unistd.h>\nint main(void) { return pause(); }"
    subprocess.run(["cc", "-xc", "-", "-o", hanging], input=source, check=True)
    verdicts = Path(os.environ["CLOCHE_CACHE_DIR"], "vm")
    known = set(verdicts.glob("kvm-*"))
    first, second = (error_of("--tier=vm", CLOCHE_QEMU=hanging) for _ in range(2))
    for verdict in set(verdicts.glob("kvm-*")) - known:
        verdict.unlink()
    for error in first, second:
        assert "--accel tcg" in error
        assert "gvisor, jail or wasm" in error
    if "/dev/kvm" in first:
        assert "cannot open" in first
    else:
        assert "did not boot within 10 s. Use" in first
        assert "did not boot within 10 s (`cloche doctor` tries again)" in second


def test_the_guest_runs_under_the_accelerator_that_was_asked_for(session):
    assert ("Hypervisor detected: KVM" in output_of(session, "dmesg")) == (ACCEL == "kvm")


def test_the_guest_has_no_network_device_and_cannot_write_its_image(session):
    assert output_of(session, "echo /sys/class/net/*") == "/sys/class/net/lo\n"
    assert output_of(session, "cat /sys/block/vda/ro") == "1\n"
    assert session.run("echo > /dev/vda").status == "error"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo c > /proc/sysrq-trigger", "Linux panicked: sysrq triggered crash"),
        ("echo b > /proc/sysrq-trigger", "turned its machine off"),
    ],
)
def test_the_end_of_the_guests_linux_is_a_crash(session, script, cause):
    result = session.run(script)
    assert (result.status, result.state) == ("crashed", "lost")
    assert cause in result.error.message
    assert output_of(session, "echo again") == "again\n"


def test_memory(session):
    output_of(session, "dd if=/dev/zero of=/dev/null count=1 bs=48M")
    result = session.run("dd if=/dev/zero of=/dev/null count=1 bs=72M")
    assert result.status == "out_of_memory"
    assert "64 MiB" in result.error.message
    assert output_of(session, "echo again") == "again\n"


def test_disk(session):
    output_of(session, "head -c 7M /dev/zero > /etc/first")
    assert "No space left" in session.run("head -c 2M /dev/zero > /tmp/second").stderr
    output_of(session, "rm /etc/first /tmp/second; head -c 7M /dev/zero > third")


def test_files_do_not_count_as_memory():
    with cloche.Session(language="bash", **{**SMALL, "memory": "16M", "disk": "64M"}) as session:
        assert output_of(session, "head -c 24M /dev/zero > f; stat -c %s f") == f"{24 << 20}\n"


def test_processes(session):
    # Unlike bash, dash gives up at once when it cannot fork.
    result = session.run("sh -c 'while :; do sleep 1000 & echo $! >> started; done'")
    assert "Cannot fork" in result.stderr
    # The limit also counts bash and dash.
    assert 15 <= len(session.files.read("started").split()) <= 18
    output_of(session, "kill $(< started)")
    leaks.eventually(lambda: session.run("sh -c 'true & true & true & wait'").status == "ok", 120)


def test_a_restored_machine_saves_what_changed_on_its_disk(session):
    # Dropping the caches makes the disk, not the memory, the only holder of the files.
    settle = "; sync -f /; echo 3 > /proc/sys/vm/drop_caches"
    look = "cat kept; uniq -c changed; ls"
    write = "echo old > kept; yes a | head -n 100000 > changed; yes | head -c 1M > gone"
    output_of(session, write + settle)
    with session.fork() as child:
        change = "yes b | head -n 1000 | dd of=changed conv=notrunc status=none; rm gone"
        output_of(child, change + settle)
        with child.fork() as grandchild:
            expected = ["old", "1000", "b", "99000", "a", "changed", "kept"]
            assert output_of(grandchild, look).split() == expected
    assert output_of(session, look).split() == ["old", "100000", "a", "changed", "gone", "kept"]


def test_qemu_is_confined(session):
    output_of(session, "true")
    qemu = qemu_of("self")
    status = dict(line.split(":\t", 1) for line in (qemu / "status").read_text().splitlines())
    assert "0" not in status["Uid"].split()
    assert int(status["CapEff"], 16) == int(status["CapBnd"], 16) == 0
    assert status["NoNewPrivs"] == "1"
    # The jail's filter, and QEMU's own.
    own = Path("/proc/self/status").read_text().partition("Seccomp_filters:")[2].split()[0]
    assert int(status["Seccomp_filters"]) == int(own) + 2
    for namespace in "user", "pid", "mnt", "net", "ipc":
        assert (qemu / "ns" / namespace).readlink() != Path("/proc/self/ns", namespace).readlink()
    assert [path.name for path in (qemu / "root/etc").iterdir()] == ["ld.so.cache"]
    assert "unlimited" not in (qemu / "limits").read_text().partition("Max file size")[2][:40]

    # Of the host's disks it can write to one file, which has no name and is its own.
    writable, readable = set(), set()
    for link in (qemu / "fd").iterdir():
        if (target := str(link.readlink())).startswith(os.environ["CLOCHE_CACHE_DIR"]):
            flags = (qemu / "fdinfo" / link.name).read_text().partition("flags:")[2].split()[0]
            (writable if int(flags, 8) & os.O_ACCMODE else readable).add(target)
    assert [target.endswith("(deleted)") for target in writable] == [True]
    assert len(readable) == 2


def test_nothing_is_left_when_cloche_is_killed():
    command = [CLOCHE, "run", *FLAGS, "-c", "echo up; sleep 1000"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"up\n"
        qemu = qemu_of(process.pid)
        process.kill()
    leaks.eventually(lambda: not qemu.exists(), 60)
