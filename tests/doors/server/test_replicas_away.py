"""A replica is killed under load, and another is drained. LOAD_SECONDS makes the load last."""

import contextlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cloche
import pytest
from doors.server.calls import addressed, control, printed, state
from support.replicas import Replicas, balancing, eventually, present, reserved_port
from support.serve import serving
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

LOAD_SECONDS = float(os.environ.get("LOAD_SECONDS", "0"))


@pytest.fixture
def replicas(tmp_path):
    with Replicas(tmp_path, "--tier=wasm", "--pause-on-stop") as started:
        started.start(0, 1, 2)
        yield started


class Load:
    """Clients that count, and check that no step is lost or taken twice."""

    def __init__(self, pool):
        self.pool, self.is_over = pool, threading.Event()
        self.steps, self.work = [], []

    def add(self, step):
        number = len(self.steps)
        self.steps.append(0)

        def work():
            while not self.is_over.is_set():
                self.steps[number] += step(self.steps[number] + 1)

        self.work.append(self.pool.submit(work))
        return number

    def wait_for(self, clients):
        goals = {number: self.steps[number] + 5 for number in clients}
        time.sleep(LOAD_SECONDS)

        def has_gone_on():
            for work in self.work:
                assert not work.done(), work.exception()
            return all(self.steps[number] >= goal for number, goal in goals.items())

        eventually(has_gone_on)


def counter_in(session):
    session.run("n = 0")

    def step(expected):
        try:
            value = session.run("n += 1; n").value
        except cloche.Error:
            # A cell that the kill cut short is not run again, and has either counted or not.
            value = session.run("n").value
            if value == expected - 1:
                return False
        assert value == expected
        return True

    return step


def counter_through(server, box):
    printed(server, box, "n = 0")

    def step(expected):
        assert printed(server, box, "n += 1; print(n)") == str(expected)
        return True

    return step


def test_one_is_killed_under_load(replicas):
    a, b, victim = replicas
    paused = victim.create()
    printed(victim, paused, "x = 7")
    assert control(a, "POST", paused, "pause").status == 204
    for number, server in enumerate(replicas):
        cloche.Session(name=f"on{number}", url=server.url, api_key=server.key).close()

    with contextlib.ExitStack() as stack:
        service = stack.enter_context(balancing(replicas))
        sessions = [
            stack.enter_context(cloche.Session(name=name, url=service.url, api_key=service.key))
            for name in ("on1", "on0", "on2")
        ]
        load = Load(stack.enter_context(ThreadPoolExecutor(5)))
        stack.callback(load.is_over.set)
        spared = [load.add(counter_through(one, other.create())) for one, other in [(a, b), (b, a)]]
        spared += [load.add(counter_in(session)) for session in sessions[:2]]
        everyone = [*spared, load.add(counter_in(sessions[2]))]
        load.wait_for(everyone)

        victim.process.kill()
        victim.process.wait()
        for server in a, b:
            for reply in [
                control(server, "GET", paused),
                server.request("GET", "/health", headers=addressed(paused)),
                server.request("GET", "/v2/sandboxes"),
                server.request("GET", "/api/v2/sandboxes/boxes/any"),
            ]:
                assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
                assert b"is away" in reply.body
            assert server.request("GET", "/console/api/sandboxes").json["incomplete"]
            key = {"X-API-Key": server.key}
            for query in "name=on2", "session=on2", "name=new":
                with pytest.raises(InvalidStatus, match="503"):
                    connect(
                        f"ws://127.0.0.1:{server.port}/rpc?{query}",
                        additional_headers=key,
                        proxy=None,
                    )
            assert state(a, server.create()) == "running"
        load.wait_for(spared)

        replicas.start(2)
        load.wait_for(everyone)
        print("steps:", load.steps)
    assert control(a, "POST", paused, "connect", {"timeout": 60}).status == 201
    assert printed(b, paused, "print(x)") == "7"
    assert control(a, "GET", {"sandboxID": "0" * 20}).status == 404


def test_a_drain_pauses_and_the_next_start_resumes(replicas):
    a, drained, _ = replicas
    box, left = drained.create(timeout=900), drained.create()
    printed(a, box, "x = 7")
    assert control(a, "POST", left, "pause").status == 204
    assert drained.stop() == 0
    assert control(a, "GET", box).status == 503
    replicas.start(1)
    eventually(lambda: state(a, box) == "running")
    assert printed(a, box, "print(x)") == "7"
    assert state(a, left) == "paused"
    # After a kill it has lost work, so it must wait for its client.
    replicas[1].process.kill()
    replicas[1].process.wait()
    replicas.start(1)
    assert a.request("GET", "/health", headers=addressed(box)).status == 502
    assert "recoveredAt" in control(a, "GET", box).json


def test_a_timeout_goes_on_through_a_stop(tmp_path):
    flags = ["--tier=wasm", "--pause-on-stop", "--state-dir", tmp_path]
    with serving(*flags) as server:
        ending, pausing = server.create(timeout=2), server.create(timeout=2, autoPause=True)
    with serving(*flags) as server:
        eventually(lambda: (state(server, ending), state(server, pausing)) == (None, "paused"))


def test_a_new_replica_is_known_at_once_and_brings_its_count():
    with (
        reserved_port() as port,
        serving("--tier=wasm", f"--peer=localhost:{port}", "--replicas=1", port=port) as first,
    ):
        assert present(first) == 1
        with serving("--tier=wasm", f"--peer=localhost:{port}", "--replicas=3") as added:
            assert present(added) == 0
            assert state(first, added.create()) == "running"
            assert control(first, "GET", {"sandboxID": "0" * 20}).status == 503
        eventually(lambda: present(first) == 1)


def test_a_stop_keeps_the_files_and_variables_of_a_jail(tmp_path):
    flags = ["--pause-on-stop", "--state-dir", tmp_path]
    with serving(*flags) as server:
        box = server.create()
        printed(server, box, "x = 7; open('a', 'w').write('b')")
    with serving(*flags) as server:
        assert printed(server, box, "print(x, open('a').read())") == "7 b"
