"""What is stored outlasts kills, damage and stops, and is never doubled or silently emptied."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from doors.server.calls import INTERPRETER, addressed, control, logged, metrics, printed, state
from support.cli import ROOT
from support.leaks import children, eventually
from support.serve import serving


@pytest.fixture
def flags(tmp_path):
    return ["--tier", "wasm", "--state-dir", tmp_path / "state"]


@pytest.fixture
def shelf(tmp_path):
    return tmp_path / "state" / "serve"


def crash(server):
    server.process.kill()
    server.process.wait()


def pause(server, box, **body):
    assert control(server, "POST", box, "pause", body).status == 204


def resume(server, box, **body):
    reply = control(server, "POST", box, "connect", body)
    assert reply.status == 201, reply.body
    return reply.json


def resumed_with(server, code, **fields):
    """A sandbox that has run `code`, and has then been paused and resumed."""
    box = server.create(**fields)
    assert printed(server, box, code) == ""
    pause(server, box)
    resume(server, box)
    return box


def events(server, name):
    return [line for line in server.log() if line["event"] == name]


def as_first_release(record):
    stored = json.loads(record.read_text())
    for field in "quota_used", "resumed", "recovered":
        del stored["record"][field]
    record.write_text(json.dumps({"version": 1, "record": stored["record"]}))


def test_after_a_kill_a_resumed_sandbox_is_back_at_its_last_pause(flags, shelf):
    with serving(*flags) as server:
        box = resumed_with(server, "x = 1")
        printed(server, box, "x = 2")
        pause(server, box)
        assert "recoveredAt" not in resume(server, box)
        printed(server, box, "x = 3")
        crash(server)
    assert len(list(shelf.iterdir())) == 2
    with serving(*flags) as server:
        assert state(server, box) == "paused"
        assert "recoveredAt" in resume(server, box)
        assert printed(server, box, "print(x)") == "2"
        assert eventually(lambda: events(server, "recovered"))[0]["sandbox"] == logged(box)
        pause(server, box)
        assert "recoveredAt" not in resume(server, box)


def test_a_stored_copy_has_the_latest_settings_and_its_retention_starts_anew(flags, shelf):
    flags += ["--allow-host", "example.com"]
    with serving(*flags) as server:
        box = resumed_with(server, "x = 1")
        assert (
            control(server, "PUT", box, "network", {"allow_internet_access": False}).status == 204
        )
        retention = {"pausedRetentionSeconds": 3600}
        assert control(server, "PUT", box, "paused-retention", retention).status == 204
        crash(server)
    (record,) = shelf.glob("*.json")
    stored = json.loads(record.read_text())
    stored["record"]["ends"] -= 86_400_000
    record.write_text(json.dumps(stored))
    with serving(*flags) as server:
        detail = control(server, "GET", box).json
        assert (detail["allowInternetAccess"], detail["pausedRetentionSeconds"]) == (False, 3600)
        assert detail["expiresAt"] > detail["recoveredAt"]


def test_a_stored_copy_goes_with_a_kill_or_a_timeout_and_is_renewed_by_a_stop(flags, shelf):
    with serving(*flags) as server:
        killed, expired, stopped = (resumed_with(server, "x = 1") for _ in range(3))
        assert control(server, "DELETE", killed).status == 204
        assert control(server, "POST", expired, "timeout", {"timeout": 0}).status == 204
        eventually(lambda: state(server, expired) is None)
        printed(server, stopped, "x = 2")
    assert len(list(shelf.iterdir())) == 2
    with serving(*flags) as server:
        resume(server, stopped)
        assert printed(server, stopped, "print(x)") == "2"


def test_a_sandbox_that_dies_goes_back_to_its_stored_copy():
    with serving("--files-only") as server:
        box = resumed_with(server, "with open('/work/a', 'w') as f: f.write('kept')")
        # Each jail's supervisor is left to clean up after it.
        for supervisor in children(server.process.pid):
            for pid in children(supervisor):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: state(server, box) == "paused")
        assert "recoveredAt" in resume(server, box)
        assert printed(server, box, "print(open('/work/a').read())") == "kept"


def test_the_copy_that_is_being_replaced_leaves_room_for_the_new_one():
    with serving("--tier", "wasm", "--max-stored", "2M") as server:
        box = resumed_with(server, "x = 1")
        for _ in range(2):
            assert control(server, "POST", box, "snapshots", {"name": "seed"}).status == 201
        pause(server, box)
        assert control(server, "POST", server.create(), "pause").status == 429
        assert metrics(server)["cloche_stored_bytes"] == 2 << 20


@pytest.mark.parametrize(("newer_is_whole", "value"), [(True, "2"), (False, "1")])
def test_a_kill_between_two_copies_leaves_one_and_no_litter(
    flags, shelf, tmp_path, newer_is_whole, value
):
    with serving(*flags) as server:
        box = resumed_with(server, "x = 1")
        shutil.copytree(shelf, tmp_path / "older")
        printed(server, box, "x = 2")
        pause(server, box)
    if not newer_is_whole:
        next(shelf.glob("*.data")).write_bytes(b"")
    shutil.copytree(tmp_path / "older", shelf, dirs_exist_ok=True)
    for name in "half.data.Ab12Cd", "half.json.Ab12Cd", "alone.data":
        (shelf / name).touch()
    with serving(*flags) as server:
        assert sorted(file.suffix for file in shelf.iterdir()) == [".data", ".json"]
        resume(server, box)
        assert printed(server, box, "print(x)") == value
        assert control(server, "DELETE", box).status == 204
    assert not list(shelf.iterdir())


DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[:-1],
    "zeroed": lambda data: bytes(len(data)),
    "without memory": lambda data: data[:11] + b"\0" + data[12:],
}


@pytest.mark.parametrize(
    ("damage", "is_old"), [*((name, False) for name in DAMAGE), ("emptied", True), ("cut", True)]
)
def test_damaged_content_is_refused_and_left_as_it_is(flags, shelf, damage, is_old):
    with serving(*flags) as server:
        box = server.create(autoResume={"enabled": True})
        printed(server, box, "x = 42")
        assert control(server, "POST", box, "snapshots", {"name": "seed"}).status == 201
        pause(server, box)
    whole = {file: file.read_bytes() for file in shelf.glob("*.data")}
    for file, data in whole.items():
        file.write_bytes(DAMAGE[damage](data))
        if is_old:
            as_first_release(file.with_suffix(".json"))
    before = {file: file.read_bytes() for file in shelf.iterdir()}
    with serving(*flags) as server:
        for reply in [
            control(server, "POST", box, "connect"),
            control(server, "POST", box, "connect", {"memory": False}),
            server.request("POST", "/execute", {"code": "1"}, addressed(box, INTERPRETER)),
            server.request("POST", "/sandboxes", {"templateID": "seed"}),
        ]:
            assert reply.status >= 500
            assert "damaged" in reply.json["message"] or "cut short" in reply.json["message"]
    assert {file: file.read_bytes() for file in shelf.iterdir()} == before
    for file, data in whole.items():
        file.write_bytes(data)
    with serving(*flags) as server:
        for sandbox in box, server.create("seed"):
            assert printed(server, sandbox, "print(x)") == "42"


def test_a_damaged_record_is_reported_and_its_content_stays(flags, shelf):
    with serving(*flags) as server:
        box = server.create(autoPause=True)
    next(shelf.glob("*.json")).write_bytes(b"")
    with serving(*flags) as server:
        assert control(server, "POST", box, "connect").status == 404
        eventually(lambda: events(server, "unreadable"))
    assert next(shelf.glob("*.data")).stat().st_size > 0


def test_a_stop_that_cannot_write_says_what_it_lost(flags, shelf):
    with serving(*flags) as server:
        fresh, older = server.create(autoPause=True), resumed_with(server, "x = 1")
        server.create()
        for box in fresh, older:
            printed(server, box, "x = 2")
        shelf.rename(shelf.with_name("away"))
        assert server.stop() != 0
        lost = {line["sandbox"]: line["kept"] for line in events(server, "lost")}
        assert lost == {logged(fresh): "last call", logged(older): "last pause"}
        assert "2 sandboxes was lost" in server.log_file.read_text()
    shelf.with_name("away").rename(shelf)
    with serving(*flags) as server:
        resume(server, older)
        assert printed(server, older, "print(x)") == "1"


def test_a_stop_that_kept_only_the_files_says_so(flags):
    with serving(*flags, "--max-stored", "4M") as server:
        box = server.create(autoPause=True)
        printed(server, box, "import os; x = os.urandom(5 << 20); open('/work/a', 'w').write('a')")
        assert server.stop() != 0
        assert [line["kept"] for line in events(server, "lost")] == ["files"]
    with serving(*flags) as server:
        resume(server, box)
        assert printed(server, box, "print(open('/work/a').read()); x") == "a\nNameError"


def test_a_sandbox_has_one_quota_on_its_mounts_for_all_of_its_life(flags, tmp_path):
    (tmp_path / "m").mkdir()
    flags += ["--disk", "4M", "--mount", f"{tmp_path}/m:/m:rw", "--allow-host", "example.com"]

    def adds(box, name, **fields):
        code = f"with open('/m/{name}', 'wb') as f: f.write(bytes(3 << 20))"
        headers = addressed(box, INTERPRETER)
        reply = server.request("POST", "/execute", {"code": code, **fields}, headers)
        assert reply.status == 200
        return b"No space left" not in reply.body

    with serving(*flags) as server:
        box = server.create()
        assert adds(box, "first")
        assert not adds(box, "variables", env_vars={"A": "1"})
        restart = "/contexts/default/restart"
        assert server.request("POST", restart, None, addressed(box, INTERPRETER)).status == 200
        assert not adds(box, "restart")
        assert (
            control(server, "PUT", box, "network", {"allow_internet_access": False}).status == 204
        )
        assert not adds(box, "network")
        pause(server, box)
        resume(server, box, memory=False)
        assert not adds(box, "resume")
    with serving(*flags) as server:
        resume(server, box)
        assert not adds(box, "server")
        assert sum(file.stat().st_size for file in (tmp_path / "m").iterdir()) <= 4 << 20
        assert adds(control(server, "POST", box, "fork").json[0]["sandbox"], "fork")
        assert adds(server.create(), "other")


@pytest.mark.parametrize("tier", ["wasm", "jail"])
def test_a_sandbox_cannot_redirect_the_mounts_of_later_ones(tier, tmp_path):
    outer, hidden = tmp_path / "outer", tmp_path / "hidden"
    for folder, text in (outer / "inner", "granted"), (hidden, "hidden"):
        folder.mkdir(parents=True)
        (folder / "note").write_text(text)
    mounts = ["--mount", f"{outer}:/outer:rw", "--mount", f"{outer}/inner:/inner"]
    with serving("--tier", tier, *mounts) as server:
        # A wasm guest cannot make such a link itself, but one of another tier can.
        (outer / "inner").rename(outer / "moved")
        (outer / "inner").symlink_to(hidden)
        assert printed(server, server.create(), "print(open('/inner/note').read())") == "granted"


def test_a_few_kills_of_the_soak():
    command = [sys.executable, "-m", "soak.server", "--kills", "3"]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 kill" in done.stdout
