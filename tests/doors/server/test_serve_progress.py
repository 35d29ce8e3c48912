"""A sandbox that is set to pause outlasts a kill of the server, with each answered call."""

import os

import pytest
from doors.server.calls import control, download, printed, state, upload
from doors.server.test_serve_storage import crash, events, pause, resume
from support.cli import cloche
from support.leaks import eventually
from support.serve import serving

BOXES = "/api/v2/sandboxes/boxes"


def test_a_wasm_sandbox_is_back_as_of_its_last_call(tmp_path):
    flags = "--tier", "wasm", "--state-dir", tmp_path
    with serving(*flags) as server:
        untouched, box, passing = (server.create(autoPause=kept) for kept in (True, True, False))
        printed(server, box, "import random, time; n = 0; drawn = []")
        crash(server)
    assert cloche("sessions", "prune", "--state-dir", tmp_path).returncode == 0
    seen = "[]"
    for turn in range(3):
        with serving(*flags) as server:
            assert (state(server, box), state(server, passing)) == ("paused", None)
            resume(server, box)
            assert printed(server, box, "print(n, drawn)") == f"{3 * turn} {seen}"
            assert download(server, box, str(turn - 1)).status == (200 if turn else 404)
            # The second is slow enough to be followed by a checkpoint.
            for work in "0", "sum(range(3_000_000))", "0":
                code = f"{work}; n += 1; drawn.append((random.random(), time.time())); print(drawn)"
                seen = printed(server, box, code)
            upload(server, box, str(turn), b"kept")
            crash(server)
    with serving(*flags) as server:
        resume(server, untouched)
        assert printed(server, untouched, "print(1)") == "1"
        for each in untouched, box:
            control(server, "DELETE", each)
        assert os.listdir(tmp_path / "serve") == []


def test_a_jail_is_back_with_its_acknowledged_files(tmp_path):
    check_acknowledged_files("--state-dir", tmp_path)


def check_acknowledged_files(*flags):
    """tests/heavy/ does the same with a machine."""

    def run(command):
        ran = server.request("POST", f"{plane}/execute", {"command": command}).json
        assert ran["exit_code"] == 0, ran
        return ran["stdout"]

    with serving(*flags) as server:
        box = server.create(autoPause=True)
        printed(server, box, "open('cell', 'w').write('a')")
        upload(server, box, "sent", b"b")
        other = server.request("POST", BOXES, {"name": "other"}).json
        plane = other["dataplane_url"].removeprefix(server.url)
        run("echo 1 > first; echo 2 > gone")
        crash(server)
    with serving(*flags) as server:
        resume(server, box)
        assert [download(server, box, name).body for name in ("cell", "sent")] == [b"a", b"b"]
        pause(server, box)
        resume(server, box)
        upload(server, box, "later", b"c")
        # A second name for a file is more than the list of changes can hold.
        run("rm gone; ln first second; echo 3 >> second")
        run("echo 4 > last")
        crash(server)
    with serving(*flags) as server:
        assert run("cat first last; ls") == "1\n3\n4\nfirst\nlast\nsecond\n"
        resume(server, box)
        assert [download(server, box, name).body for name in ("sent", "later")] == [b"b", b"c"]


def test_a_torn_last_entry_is_dropped_and_other_damage_is_refused(tmp_path):
    flags = "--state-dir", tmp_path
    with serving(*flags) as server:
        box = server.create(autoPause=True)
        for name in "abc":
            upload(server, box, name, b"1")
        crash(server)
    (log,) = tmp_path.glob("serve/*.log")
    whole = log.read_bytes()
    log.write_bytes(whole[:45] + bytes([whole[45] ^ 1]) + whole[46:])
    with serving(*flags) as server:
        assert "is damaged" in control(server, "POST", box, "connect", {}).json["message"]
    log.write_bytes(whole[:-3])
    for expected in [200, 200, 404, 404], [200, 200, 404, 200]:
        with serving(*flags) as server:
            resume(server, box)
            assert [download(server, box, name).status for name in "abcd"] == expected
            upload(server, box, "d", b"1")
            crash(server)


@pytest.mark.parametrize("tier", ["wasm", "jail"])
def test_a_call_that_cannot_be_stored_is_answered_and_a_later_one_catches_up(tmp_path, tier):
    flags = "--tier", tier, "--state-dir", tmp_path, "--max-stored", "3M"
    with serving(*flags) as server:
        box, in_the_way = server.create(autoPause=True), server.create()
        pause(server, in_the_way)
        assert upload(server, box, "large", os.urandom(2_200_000)).status == 200
        control(server, "DELETE", in_the_way)

        def catches_up():
            upload(server, box, "small", b"1")
            return sum(file.stat().st_size for file in tmp_path.glob("serve/*.data")) > 2_200_000

        eventually(catches_up, 120)
        assert len(events(server, "unsaved")) == 1
        crash(server)
    with serving(*flags) as server:
        resume(server, box)
        assert len(download(server, box, "large").body) == 2_200_000
        control(server, "DELETE", box)


def test_the_operator_can_turn_it_off(tmp_path):
    with serving("--tier", "wasm", "--state-dir", tmp_path, "--save-calls", "none") as server:
        printed(server, server.create(autoPause=True), "x = 1")
        assert os.listdir(tmp_path / "serve") == []
