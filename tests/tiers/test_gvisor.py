"""What is particular to the gvisor tier: runsc, the jail around it, and its checkpoints."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import cloche
import pytest
from support import jail, leaks
from support.cli import CLOCHE
from support.cli import cloche as command_line
from support.guests import output_of

# One template serves nearly every test here, and bash spares it the start of IPython.
SMALL = {"tier": "gvisor", "memory": "128M", "disk": "8M", "processes": 20, "timeout": 300}
FLAGS = ["-l", "bash", *(f"--{name}={value}" for name, value in SMALL.items())]
RUNTIME = CLOCHE.parent.parent / "libexec" / "cloche"

COUNT_FORKS = """python3 -c '
import os, subprocess
children, users = [], int(os.getenv("USERS", 1))
try:
    while len(children) < 60:
        children.append(subprocess.Popen(["sleep", "600"], user=len(children) % users))
except BlockingIOError:
    print(len(children))
for child in children:
    child.kill()
    child.wait()
'"""
# No process keeps these pages mapped, so they are in nobody's resident set.
HOARD_UNMAPPED = """python3 -c '
import mmap, os, time
file, piece = os.memfd_create("hoard"), 1 << 22
os.ftruncate(file, piece * 128)
for index in range(128):
    with mmap.mmap(file, piece, offset=index * piece) as pages:
        pages.write(b"x" * piece)
time.sleep(200)
'"""


def start(**options):
    return cloche.Session(language="bash", **{**SMALL, **options})


def restore(snapshot, **options):
    return cloche.Session.restore(snapshot, **{**SMALL, **options})


def run(script, *flags, **variables):
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return command_line(
        "run", *FLAGS, *flags, "-c", script, env=env, timeout=600, text=True, stdin=""
    )


def error_of(*flags, **variables):
    process = run("echo ran", *flags, **variables)
    assert (process.returncode, process.stdout) == (125, "")
    return process.stderr


def descendants(pid):
    return [each for child in leaks.children(pid) for each in [child, *descendants(child)]]


def gvisor_kernel():
    """The /proc folder of the one kernel beneath this process. Its children are the guest's."""
    monitors = [pid for pid, command in leaks.live_children().items() if "cloche-jail" in command]
    for pid in (pid for monitor in monitors for pid in descendants(monitor)):
        if Path(f"/proc/{pid}/cmdline").read_text().startswith("runsc-sandbox"):
            return Path(f"/proc/{pid}")
    raise AssertionError("gVisor is not running")


def fake_runsc(folder, version, complaint):
    source = f"""
        #include <stdio.h>
        #include <string.h>
        int main(int count, char** words) {{
          if (strcmp(words[1], "--version") == 0) return puts("{version}") < 0;
          return fputs("{complaint}", stderr), 1;
        }}"""
    command = ["cc", "-static", "-xc", "-", "-o", folder / "runsc"]
    subprocess.run(command, input=source, text=True, check=True)
    (folder / "runsc").chmod(0o755)
    return folder / "runsc"


@pytest.fixture
def own_cache(tmp_path):
    """A cache with the suite's images, and no template."""
    assert run("true").returncode == 0
    (cache := tmp_path / "cache").mkdir()
    for name in jail.IMAGE_FOLDERS:
        (cache / name).symlink_to(jail.CACHE / name)
    return cache


def test_a_missing_runsc_is_an_error_with_the_cure(tmp_path):
    assert "apt-get install runsc" in error_of(PATH=tmp_path)
    assert "CLOCHE_RUNSC" in error_of(CLOCHE_RUNSC=tmp_path / "absent")
    assert "is not gVisor's runsc" in error_of(CLOCHE_RUNSC="/bin/true")
    old = fake_runsc(tmp_path, "runsc version release-20210720.0", "")
    assert "20221219 or later" in error_of(CLOCHE_RUNSC=old)


def test_a_runsc_that_fails_is_quoted_harmlessly(tmp_path, own_cache):
    broken = fake_runsc(tmp_path, "runsc version release-20990101.0", r"no luck\033[2J\nmore")
    error = error_of(CLOCHE_RUNSC=broken, CLOCHE_CACHE_DIR=own_cache)
    assert "gVisor failed: no luck" in error
    assert "\033" not in error
    assert "more" not in error


def test_runsc_finds_the_programs_in_gvisor_bin_beside_it(tmp_path, own_cache):
    # As a new runsc does, this one hands its work to a program that it finds from its own path.
    source = r"""
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        int main(int count, char** words) {
          char path[8192] = "";
          if (readlink("/proc/self/exe", path, 4096) < 0) return 1;
          strcpy(strrchr(path, '/'), "/gvisor-bin/gvisor_sentry");
          execv(path, words);
          return perror(path), 1;
        }"""
    (programs := tmp_path / "installed/gvisor-bin").mkdir(parents=True)
    runsc = programs.with_name("runsc")
    subprocess.run(["cc", "-static", "-xc", "-", "-o", runsc], input=source, text=True, check=True)
    sentry = fake_runsc(tmp_path, "runsc version release-20990101.0", "the sentry ran")
    (programs / "gvisor_sentry").symlink_to(sentry)
    (programs / "dangling").symlink_to("absent")
    (link := tmp_path / "link").symlink_to(runsc)
    assert "the sentry ran" in error_of(CLOCHE_RUNSC=link, CLOCHE_CACHE_DIR=own_cache)


def test_everyday_commands_work_on_the_overlay():
    script = """set -e
        ls -l /etc/passwd >/dev/null; stat -c %U /etc/passwd; find /etc -name passwd -maxdepth 1
        mv /etc/skel /moved; rm /etc/issue; ls -A /moved | grep -c bashrc; test ! -e /etc/issue
        hostname; python3 -c 'import os, socket; os.openpty(); print(socket.if_nameindex())'
    """
    with start() as session:
        lines = output_of(session, script).splitlines()
    assert lines == ["root", "/etc/passwd", "1", "cloche", "[(1, 'lo')]"]


def test_runsc_is_confined_and_has_its_own_walls():
    with start() as session:
        assert output_of(session, "cat /proc/1/comm") == "cloche-agent\n"
        kernel = gvisor_kernel()
        status = dict(line.split(":\t", 1) for line in (kernel / "status").read_text().splitlines())
        assert "0" not in status["Uid"].split()
        assert status["NoNewPrivs"] == "1"
        # The jail's filter, and runsc's own.
        assert int(status["Seccomp_filters"]) >= 2
        assert set(os.listdir(kernel / "root")) <= {"etc", "proc"}
        for name in ("net", "mnt", "pid", "user"):
            assert (kernel / "ns" / name).readlink() != Path("/proc/self/ns", name).readlink()


def test_the_guests_root_cannot_lift_its_limits():
    mount = "import ctypes; print(ctypes.CDLL(None).mount(b'a', b'/mnt', b'tmpfs', 0, b''))"
    with start() as session:
        assert output_of(session, f'python3 -c "{mount}"') == "-1\n"
        assert 10 <= int(output_of(session, "ulimit -u unlimited; " + COUNT_FORKS)) < 20
        # gVisor's pids cgroup is sound only where it is the one hierarchy.
        if output_of(session, "wc -l < /proc/self/cgroup") == "1\n":
            assert 10 <= int(output_of(session, "USERS=60 " + COUNT_FORKS)) < 20
        output_of(session, "head -c 6M /dev/zero > /usr/filler")
        for folder in ("/tmp", "/dev/shm", "/work"):
            result = session.run(f"head -c 3M /dev/zero > {folder}/more; rm {folder}/more")
            assert "No space left" in result.stderr
        output_of(session, "rm /usr/filler; head -c 6M /dev/zero > /dev/shm/filler")


def test_a_kernel_that_dies_is_a_crash_and_the_session_goes_on():
    with start() as session:
        kernel = int(gvisor_kernel().name)
        result = session.run("echo ready; sleep 200", on_output=lambda *_: os.kill(kernel, 9))
        assert (result.status, result.state) == ("crashed", "lost")
        assert output_of(session, "echo again") == "again\n"


def test_nothing_outlives_a_killed_host():
    command = [CLOCHE, "run", *FLAGS, "-c", "echo ready; sleep 200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as host:
        assert host.stdout.readline() == b"ready\n"
        started = descendants(host.pid)
        host.kill()
    assert len(started) > 5
    # The monitor is our child now, and is the last to go.
    leaks.eventually(lambda: not leaks.live_children().keys() & started, 120)
    assert not [pid for pid in started if Path(f"/proc/{pid}").exists()]


def test_mounts(tmp_path):
    for name in ("data/inner", "other", "out"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "other/file").write_text("other")
    (tmp_path / "odd name,:x").write_text("single")
    mounts = [f"{tmp_path}/other:/data/inner", f"{tmp_path}/data:/data", f"{tmp_path}/out:/work:rw"]
    (tmp_path / "link").symlink_to("odd name,:x")
    with start(mounts=[*mounts, f"{tmp_path}/link:/var/run/a b/file"]) as session:
        assert output_of(session, "cat /data/inner/file '/run/a b/file'") == "othersingle"
        (tmp_path / "other/file").write_text("changed by the host")
        assert output_of(session, "cat /data/inner/file") == "changed by the host"
        assert "Read-only" in session.run("touch /data/inner/new").stderr
        session.run("echo made > program; chmod 6755 program")
    made = (tmp_path / "out/program").stat()
    assert (made.st_size, made.st_uid, made.st_mode & 0o6000) == (5, os.geteuid(), 0)


def test_a_restore_grants_no_more_than_it_is_given(tmp_path):
    mount = f"{tmp_path}:/data"
    with start(mounts=[mount + ":rw"]) as session:
        output_of(session, "cd /data; echo first > log")
        closed = session.snapshot()
        output_of(session, "exec 7>> log")
        held_open = session.snapshot()
    with restore(closed, mounts=[mount]) as later:
        assert output_of(later, "cat log") == "first\n"
        for change in ("echo second >> log", "chmod 600 /data/log", "mkfifo /data/pipe"):
            assert "Read-only" in later.run(change).stderr
    with restore(closed) as later:
        assert output_of(later, "ls -A; test ! -e /data") == ""
    for mounts in ([], [mount]):
        with pytest.raises(cloche.Error, match="has open in a mount"):
            restore(held_open, mounts=mounts)
    with restore(held_open, mounts=[mount + ":rw"]) as later:
        assert output_of(later, "echo second >&7; pwd -P") == "/data\n"
    assert (tmp_path / "log").read_text() == "first\nsecond\n"


def test_a_machine_that_is_half_full_is_saved_with_its_connections_and_limits():
    server = """if True:
        import os, socket
        kept = os.urandom(60 << 20)
        listener = socket.create_server(("127.0.0.1", 7000))
        print(flush=True)
        client = listener.accept()[0]
        client.recv(1)
        client.send(b"%d\\n" % len(kept))
    """
    with start() as session:
        session.files.write("server.py", server)
        output_of(session, "read < <(python3 server.py); exec 7<> /dev/tcp/127.0.0.1/7000")
        snapshot = session.snapshot()
    for limit, value in (("memory", "100M"), ("disk", "7M"), ("processes", 19)):
        with pytest.raises(cloche.Error, match=limit):
            restore(snapshot, **{limit: value})
    with restore(snapshot) as later:
        assert output_of(later, "echo >&7; head -1 <&7") == f"{60 << 20}\n"
        # This ends when the server has, and its memory is free.
        output_of(later, "cat <&7")
        assert int(output_of(later, COUNT_FORKS)) < 20


def test_a_snapshot_outlasts_a_change_to_cloches_programs(tmp_path):
    runtime = tmp_path / "runtime"
    shutil.copytree(RUNTIME / "kernels", runtime / "kernels")
    for program in jail.NATIVE_PROGRAMS:
        shutil.copy(RUNTIME / program, runtime)
    flags = ["--session=lasting", f"--state-dir={tmp_path}/state"]
    assert run("kept=yes", *flags).returncode == 0
    for name in ("cloche-agent", "cloche-gvisor-init", "kernels/python/start.py"):
        (runtime / name).write_text("another version")
    script = "echo $kept; grep -c 'another version' /opt/cloche/kernels/python/start.py"
    assert run(script, *flags, CLOCHE_RUNTIME_DIR=runtime).stdout == "yes\n0\n"


def test_saved_state_is_not_trusted(own_cache):
    assert run("true", CLOCHE_CACHE_DIR=own_cache).returncode == 0
    (manifest,) = own_cache.glob("templates/*/manifest.json")
    original = manifest.read_text()
    for forged, cause in [
        ({"mounts": ["../../../../../../../bin/x"]}, "list of mounts is damaged"),
        ({"runsc": "release-1\033"}, "name the former in CLOCHE_RUNSC"),
        ({"layout": 0}, "another version of Cloche"),
        ({"memory": -1}, "`memory` limit"),
    ]:
        content = json.loads(original)
        content["settings"].update(forged)
        manifest.write_text(json.dumps(content))
        assert cause in error_of(CLOCHE_CACHE_DIR=own_cache)
    manifest.write_text(original)

    # runsc refuses this, and the template is made again.
    state = manifest.with_name("state")
    damaged = state.read_bytes()[:100_000]
    state.chmod(0o644)
    state.write_bytes(damaged)
    assert run("echo ran", CLOCHE_CACHE_DIR=own_cache).stdout == "ran\n"
    assert state.stat().st_size > len(damaged)


def test_any_user_gets_checkpoints_mounts_and_the_memory_limit(user):
    assert run("true").returncode == 0
    jail.share_images(user)
    user.write("data/secret", "granted")
    # Each session is restored from a template, which the first one saves.
    first = user.cloche(
        "run", *FLAGS, "--mount=data:/data:rw", "-c", "id -u; cp /data/{secret,copy}"
    )
    assert (first.returncode, first.stdout) == (0, "0\n"), first.stderr
    assert (user.folder / "data/copy").stat().st_uid == user.uid
    assert list(Path(user.env["CLOCHE_CACHE_DIR"]).glob("templates/*/state"))
    bomb = user.cloche("run", *FLAGS, "-c", HOARD_UNMAPPED)
    assert bomb.returncode == 137
    assert "memory limit of 128 MiB" in bomb.stderr
