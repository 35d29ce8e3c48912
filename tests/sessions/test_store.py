"""Named sessions and `cloche sessions`, across processes, kills, full disks and releases."""

import concurrent.futures
import contextlib
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import cloche
import pytest
from support.cli import CLOCHE, ROOT, run_json
from support.cli import cloche as command
from support.guests import value_of

RUNTIME = ROOT / "build/libexec/cloche"

# A host with two tools that note each call in a file. Its argument is the statement to run.
HOST = """
import cloche, os, sys, time

def note(text):
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(text + "\\n")

def price(item: str) -> int:
    note(f"price {item}")
    return 4

def pay(amount: int) -> str:
    note(f"pay {amount}")
    if amount > 100:
        os.kill(os.getpid(), 9)
    return "receipt"

session = cloche.Session(name="shop", tools=[price, cloche.Tool(pay, approval=True)])
exec(sys.argv[1])
"""


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("LEDGER", str(tmp_path / "ledger"))
    monkeypatch.setenv("PYTHONPATH", str(Path(cloche.__file__).parents[1]))
    return tmp_path / "cloche"


def host(statement):
    return subprocess.Popen(
        [sys.executable, "-c", HOST, statement], stdout=subprocess.PIPE, text=True
    )


def output_of(statement):
    with host(statement) as process:
        return process.stdout.read()


def ledger():
    return Path(os.environ["LEDGER"]).read_text().splitlines()


def sessions(*arguments, **options):
    process = command("sessions", *arguments, **options)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout) if "--json" in arguments else process.stdout.decode()


def refusal(*arguments, **options):
    process = command(*arguments, **options)
    assert process.returncode == 125
    return process.stderr.decode()


def cell(name, code, *flags, **options):
    result = run_json(code, "--session", name, *flags, **options)
    assert result["status"] == "ok", result
    return result["value"]


def test_pause_in_one_process_approve_in_a_second_and_finish_in_a_third():
    code = (
        "total = price('tea') * 3; print('before'); receipt = pay(total); print('after'); receipt"
    )
    with host(
        f"r = session.run({code!r}); print(r.status, r.stdout.strip(), flush=True); time.sleep(60)"
    ) as first:
        assert first.stdout.readline() == "paused before\n"
        first.kill()
    pending = sessions("show", "shop", "--json")["pending"]
    assert (pending["tool"], pending["arguments"]) == ("pay", {"amount": 12})
    assert output_of("print(session.resume().status)") == "paused\n"

    assert '{"amount":12}' in sessions("approve", "shop")
    assert "answered already" in refusal("sessions", "deny", "shop")
    assert "approved" in sessions("list")
    assert output_of("r = session.resume(); print(r.value, r.stdout, end='')") == "receipt after\n"

    assert ledger() == ["price tea", "pay 12"]
    shown = sessions("show", "shop", "--json")
    assert (shown["status"], shown["pending"]) == ("idle", None)
    assert [effect["target"] for effect in shown["effects"]] == ["price", "pay"]
    assert "no call that waits" in refusal("sessions", "approve", "shop")


def test_an_approval_holds_for_one_call_and_a_denial_wins():
    output_of("session.run('pay(1); pay(2)')")
    sessions("approve", "shop")
    assert (
        output_of("session.resume(); print(session.resume().pending.arguments)")
        == "{'amount': 2}\n"
    )
    sessions("deny", "shop")
    assert output_of("print(session.resume(approve=True).error.name)") == "ToolError\n"
    assert ledger() == ["pay 1"]


@pytest.mark.parametrize("finish", ["session.resume()", "session.run('outcome')"])
def test_if_the_host_dies_in_a_tool_its_outcome_is_unknown(finish):
    code = "price('a')\ntry: pay(500)\nexcept ToolError as e: outcome = str(e)\noutcome"
    output_of(f"session.run({code!r}); session.resume(approve=True)")
    assert sessions("list", "--json")[0]["status"] == "running"
    assert "outcome is unknown" in output_of(f"print({finish}.value)")
    assert ledger() == ["price a", "pay 500"]


def test_a_call_too_long_to_replay_is_rolled_back_if_its_host_dies():
    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    cell("s", "x = 1")
    if (child := os.fork()) == 0:
        session = cloche.Session(name="s", tools={"first": lambda: 1, "die": die})
        session.run("import os; x = 2; first(); os.urandom(9 << 20); first(); die()")
        os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    shown = sessions("show", "s", "--json")
    assert (shown["status"], len(shown["effects"])) == ("idle", 3)
    assert cell("s", "x") == 1


def test_processes_take_turns_and_see_each_others_work():
    with cloche.Session(name="shared") as session:
        session.run("n = 0")
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            values = threads.map(lambda _: cell("shared", "n += 1; n"), range(20))
            assert sorted(values) == list(range(1, 21))
        assert value_of(session.run("n")) == 20


def test_a_killed_cell_leaves_the_stored_session_as_it_was():
    cell("s", "x = 1")
    result = run_json("x = 2\nwhile True: pass", "--session", "s", "--fuel", "1e6")
    assert result["state"] == "rolled_back"
    assert (
        run_json("x += 2\nwhile True: pass", "--session", "s", "--timeout", "1")["state"] == "kept"
    )
    assert cell("s", "x") == 3


def test_a_session_keeps_its_language():
    cell("js", "const a = 2", "-l", "js")
    assert cell("js", "a ** 3") == 8
    assert "is a javascript session" in refusal("run", "--session", "js", "-l", "py", "-c", "1")


def test_names_stay_text(state):
    names = ["../up", "a'; drop table sessions; --", "é 日本"]
    for name in names:
        cell(name, f"name = {name!r}")
    assert [cell(name, "name") for name in names] == names
    assert sorted(path.name for path in state.iterdir()) == ["guests", "histories", "sessions"]
    assert "cannot name a session" in refusal("run", "--session", "a\x1b[2J", "-c", "1")


def test_remove():
    with cloche.Session(name="s") as session:
        session.run("x = 1")
        sessions("remove", "s")
        with pytest.raises(cloche.Error, match="has been removed"):
            session.run("x")
    assert sessions("list", "--json") == []
    assert "no session 's'" in refusal("sessions", "remove", "s")
    assert cell("s", "'x' in globals()") is False


def test_the_folder_is_private_and_holds_no_secret(state, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    grants = ["--secret", "TOKEN=a.test", "--allow-host", "a.test"]
    assert (
        cell("s", "import os; kept = os.environ['TOKEN']; kept", *grants, umask=0)
        != "hunter2-hunter2"
    )
    for path in [state, *state.iterdir(), *(state / "sessions").iterdir()]:
        assert path.stat().st_mode & 0o077 == 0, path
    with contextlib.closing(sqlite3.connect(state / "sessions/store.db")) as database:
        packed = database.execute("select data from pieces union select description from sessions")
        stored = subprocess.check_output(["zstd", "-d"], input=b"".join(row[0] for row in packed))
    assert b"TOKEN" in stored
    assert b"hunter2" not in stored


def test_a_damaged_or_newer_store_is_refused_with_its_cause(state):
    cell("s", "x = 1")
    with contextlib.closing(
        sqlite3.connect(state / "sessions/store.db", isolation_level=None)
    ) as database:
        database.execute("update pieces set data = substr(data, 1, length(data) - 1)")
        assert "'s' is damaged" in refusal("run", "--session", "s", "-c", "x")
        database.execute("pragma user_version = 99")
        assert "too new" in refusal("sessions", "list")


def write_until_killed():
    def effect(n: int) -> None:
        os.write(1, b"e%d\n" % n)

    session = cloche.Session(name="s", tools=[effect])
    os.write(1, b"\n")
    while True:
        n = session.run("n += 1; effect(n); log.append(n); pad = bytes([n % 256]) * 50000; n").value
        os.write(1, b"a%d\n" % n)
        if n % 3 == 0:
            session.sleep()


@pytest.mark.slow
def test_200_kills_during_writes_lose_nothing_that_was_acknowledged(state):
    choices = random.Random(5)
    cell("s", "n = 0; log = []", "-l", "micropython")
    events = []
    for _ in range(200):
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.dup2(writing, 1)
                write_until_killed()
            finally:
                os._exit(1)
        os.close(writing)
        with open(reading) as pipe:
            assert pipe.readline() == "\n"
            # The time to the first effect is that of a save or two, however fast this disk is.
            start = time.monotonic()
            events.append(pipe.readline().strip())
            time.sleep(choices.uniform(0, 3) * (time.monotonic() - start))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            events += pipe.read().split()

    acknowledged = [int(event[1:]) for event in events if event[0] == "a"]
    effects = [int(event[1:]) for event in events if event[0] == "e"]
    log = cell("s", "log")
    assert len(acknowledged) > 20
    assert set(acknowledged) <= set(log)
    assert log == sorted(set(log))
    assert len(effects) == len(set(effects))
    with contextlib.closing(sqlite3.connect(state / "sessions/store.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_loses_nothing_that_was_acknowledged(tmp_path):
    """The disk is a small tmpfs in a mount namespace of the test's own."""
    script = f"""
        mount -t tmpfs -o size=8m disk "$0"
        run() {{ '{CLOCHE}' run --state-dir "$0/state" --session s -l micropython -c "$1"; }}
        run 'x = 1'
        cat /dev/zero > "$0/filler" 2> /dev/null
        run 'x = 2' 2>&1
        echo "status $?"
        '{CLOCHE}' sessions list --state-dir "$0/state" | grep -c idle
        rm "$0/filler"
        run 'x += 10' && run 'print(x)'
    """
    if subprocess.call(["unshare", "--map-root-user", "--mount", "true"]) != 0:
        pytest.skip("this host allows no user namespace for a small disk")
    command_line = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    complaint, *rest = subprocess.check_output(command_line, text=True).splitlines()
    assert "disk is full" in complaint or "No space" in complaint
    assert rest == ["status 125", "1", "11"]


def test_no_effect_happens_that_could_not_be_recorded(state):
    cell("s", "x = 1")
    if (child := os.fork()) == 0:
        try:
            session = cloche.Session(name="s", tools={"effect": lambda: os._exit(2)})
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            with pytest.raises(cloche.Error, match="cannot use the store"):
                session.run("x = 2; effect()")
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            os._exit(session.run("x").value + 10)
        finally:
            os._exit(3)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 11


@pytest.fixture
def later_release(tmp_path):
    """The environment of a Cloche whose Python guest is another build, with other addresses."""
    build = ["cmake", "--build", ROOT / "build", "--target", "guest-python-rebuilt"]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    runtime = shutil.copytree(
        ROOT / "build/rebuilt", tmp_path / "runtime", copy_function=os.symlink
    )
    for program in ("cloche-worker", "cloche-compile"):
        (runtime / program).symlink_to(RUNTIME / program)
    assert (runtime / "python.wasm").read_bytes() != (RUNTIME / "python.wasm").read_bytes()
    return {**os.environ, "CLOCHE_RUNTIME_DIR": str(runtime)}


@pytest.mark.slow
def test_a_release_with_a_rebuilt_guest_opens_old_sessions_snapshots_and_exports(
    later_release, tmp_path
):
    cell("old", "numbers = (n * n for n in range(9)); next(numbers); next(numbers)")
    with cloche.Session(name="old") as session:
        (tmp_path / "snapshot").write_bytes(session.snapshot())
    sessions("export", "old", tmp_path / "export")

    elsewhere = ["--state-dir", tmp_path / "another machine"]
    complaint = refusal(
        "sessions", "import", "a", tmp_path / "snapshot", *elsewhere, env=later_release
    )
    assert "of another build" in complaint
    sessions("import", "moved", tmp_path / "export", *elsewhere, env=later_release, timeout=280)
    assert cell("moved", "next(numbers)", *elsewhere, env=later_release) == 4
    assert "already is a session" in refusal(
        "sessions", "import", "moved", tmp_path / "export", *elsewhere
    )

    # Compiled code depends on nothing but the guest, so the second folder can share it.
    for code in (tmp_path / "another machine/guests").glob("*.cwasm"):
        shutil.copy(code, tmp_path / "cloche/guests")
    assert cell("old", "next(numbers)", env=later_release) == 4
    sessions("import", "restored", tmp_path / "snapshot", env=later_release)
    assert cell("restored", "next(numbers), next(numbers); next(numbers)", env=later_release) == 16
    assert cell("new", "1 + 1", env=later_release) == 2
