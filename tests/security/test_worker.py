"""The worker process, seen from outside while it runs."""

import contextlib
import json
import mmap
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.cli import CLOCHE, ROOT
from support.leaks import children, eventually, live_children
from support.runtimes import RUNTIME

NOBODY = 65534


@contextlib.contextmanager
def running(code, *flags):
    """The command's process, and the /proc folder of its worker, once the guest has spoken."""
    command = [CLOCHE, "run", *flags, "-c", f"print('up')\n{code}"]
    # A descriptor that is not close-on-exec, as a careless embedder would leave it.
    with (
        open(os.devnull) as stray,
        subprocess.Popen(command, stdout=subprocess.PIPE, pass_fds=[stray.fileno()]) as process,
    ):
        try:
            assert process.stdout.readline() == b"up\n"
            (worker,) = children(process.pid)
            yield process, Path(f"/proc/{worker}")
        finally:
            process.kill()


def status_of(worker):
    return dict(re.findall(r"(\w+):\s*(.*)", (worker / "status").read_text()))


def test_it_holds_nothing_of_the_host():
    with running("import time; time.sleep(60)") as (_, worker):
        assert (worker / "environ").read_bytes() == b""
        assert (worker / "cwd").readlink() == Path("/")
        targets = sorted(str(link.readlink()) for link in (worker / "fd").iterdir())
        assert len(targets) == 2
        assert Path(targets[0]).name in [
            f"python{kind}.plain.cwasm" for kind in ("", "-data", "-science")
        ]
        assert targets[1].startswith("socket:")
        status = status_of(worker)
        assert (status["Seccomp"], status["NoNewPrivs"], status["Threads"]) == ("2", "1", "1")
        assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
        limits = (worker / "limits").read_text()
        assert re.search(r"Max processes +0 +0", limits)
        assert not re.search(r"Max data size +unlimited", limits)


def test_it_dies_with_its_parent():
    with running("while True: pass") as (process, worker):
        process.kill()
        process.wait()
        eventually(lambda: int(worker.name) not in live_children())


def test_it_stops_by_itself_if_the_host_is_held_up():
    with running("while True: pass", "--timeout", "2s") as (process, worker):
        process.send_signal(signal.SIGSTOP)
        eventually(lambda: status_of(worker)["State"].startswith("Z"))
        process.send_signal(signal.SIGCONT)
        assert process.wait(20) == 124


def test_its_death_is_a_crash_and_not_a_fault_of_cloche():
    with running("while True: pass") as (process, worker):
        os.kill(int(worker.name), signal.SIGKILL)
        assert process.wait(20) == 139


def test_the_guest_sees_no_file_of_the_host(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("x")
    paths = [str(secret), "/etc/shadow", "/proc/self/maps", f"/work/../..{secret}"]
    code = f"import os; [path for path in {paths} if os.path.exists(path)]"
    assert json.loads(subprocess.check_output([CLOCHE, "run", "--json", "-c", code]))["value"] == []


def test_it_needs_no_large_stack_and_no_privilege():
    def restrict():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for name in ("cloche-worker", "python.image", "python.plain.cwasm"):
            shutil.copy(ROOT / "build/libexec/cloche" / name, folder)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        code = "import json\ntry: json.loads('[' * 10**6)\nexcept RecursionError: print('caught')"
        output = subprocess.check_output(
            [shutil.copy(CLOCHE, folder), "run", "-c", code],
            env={"CLOCHE_RUNTIME_DIR": folder},
            preexec_fn=restrict,
            **user,
        )
    assert output == b"caught\n"


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("guest/wasi/host.h", r"CLOCHE_IMPORT\((\w+)\) \w"),
        ("src/confine/worker_wall.cc", r'\{"(\w+)"'),
    ],
)
def test_the_security_page_lists_every_import_and_system_call(source, pattern):
    names = set(re.findall(pattern, (ROOT / source).read_text())) - {"name"}
    page = (ROOT / "docs/reference/security.md").read_text()
    assert names
    assert {name for name in names if f"`{name}`" not in page} == set()


@pytest.mark.parametrize(
    "setting",
    [
        "regalloc_checker",
        "enable_heap_access_spectre_mitigation",
        "enable_table_access_spectre_mitigation",
    ],
)
def test_each_guest_was_compiled_with_the_compilers_checks(setting):
    guests = list(RUNTIME.glob("*.cwasm"))
    assert guests
    for path in guests:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as code:
            # Wasmtime records each setting's name, then its kind (2 is a flag), then its value.
            assert code.find(setting.encode() + b"\x02\x01") > 0, path.name
