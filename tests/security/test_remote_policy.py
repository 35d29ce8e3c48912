"""A remote client can narrow the operator's policy, and never widen it."""

import ast
import os
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import cloche
import pytest
from support import loopback
from support.cli import cloche as command_line
from support.leaks import eventually
from support.remote import Client, keywords, serving_wasm
from support.runtimes import environment_without
from support.serve import serving
from support.wheels import make_wheel

FETCH = "import os, urllib.request as r; r.urlopen(f'{url}/' + os.environ['TOKEN']).status"


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def granted(tmp_path_factory):
    """A server that grants one of everything."""
    data = tmp_path_factory.mktemp("data")
    (data / "note").write_text("shown")
    wheel = make_wheel(tmp_path_factory.mktemp("wheels"), "offered")
    with loopback.serving(Recorder) as api:
        flags = ["--tier", "wasm", "--allow-tier", "wasm", "--timeout", "100", "--memory", "128M"]
        flags += ["--cpu-time", "50", "--env", "A=operator", "--package", wheel]
        flags += ["--mount", f"{data}:/data:rw", "--mount", f"{data}:/shown"]
        flags += ["--allow-host", api.host, "--secret", f"TOKEN={api.host}"]
        with serving(*flags, env={"TOKEN": "hidden"}) as server:
            yield SimpleNamespace(
                server=server, at=keywords(server), data=data, api=api, wheel=wheel
            )


def test_the_operators_grants_are_the_default(granted):
    with cloche.Session(env={"B": "client"}, **granted.at) as session:
        assert "128 MiB of memory" in session.describe()
        code = "import os, offered; os.environ['A'], os.environ['B'], open('/data/note').read()"
        assert session.run(code).value == ("operator", "client", "shown")
        assert session.run(FETCH, inputs={"url": granted.api.url}).value == 204
    assert granted.api.seen[-1] == "/hidden"


def test_a_client_narrows_them(granted):
    narrower = {"memory": "32M", "allow_hosts": [], "packages": []}
    with cloche.Session(mounts=[(granted.data, "/data")], **narrower, **granted.at) as parent:
        seen = len(granted.api.seen)
        with parent.fork() as session:
            assert session.run("bytearray(64 << 20)").status == "out_of_memory"
            assert session.run("import offered").error.name == "ModuleNotFoundError"
            assert session.run(FETCH, inputs={"url": granted.api.url}).status == "error"
            assert session.run("open('/shown/note')").error.name == "FileNotFoundError"
            assert "Read-only" in session.run("open('/data/new', 'w')").error.message
            assert session.run("open('/data/note').read()", timeout=100).value == "shown"
    assert len(granted.api.seen) == seen


WIDER = [
    {"tier": "jail"},
    {"image": "other"},
    {"accel": "tcg"},
    {"timeout": 100.001},
    {"cpu_time": 51},
    {"grace": 1},
    {"sleep_after": "1h"},
    {"memory": (128 << 20) + 1},
    {"disk": "1G"},
    {"max_output": "2M"},
    {"max_message": "129M"},
    {"max_http_body": "33M"},
    {"max_calls_in_flight": 65},
    {"mounts": ["OTHER:/data"]},
    {"mounts": ["DATA:/elsewhere"]},
    {"mounts": ["DATA:/shown:rw"]},
    {"allow_hosts": ["example.invalid"]},
    {"allow_hosts": ["127.0.0.1"]},
    {"secrets": {"TOKEN": {"value": "x", "hosts": ["example.invalid"]}}},
    {"packages": ["OTHER/other-1.0-py3-none-any.whl"]},
    {"state_dir": "OTHER"},
]


@pytest.mark.parametrize("method", ["open", "restore", "run_once"])
def test_no_method_takes_wider_options(granted, method, tmp_path):
    with Client(granted.server) as client:
        snapshot = client.call("snapshot", session=client.open())
        params = {"restore": {"snapshot": snapshot}, "run_once": {"code": "1"}}.get(method, {})
        assert "result" in client.ask(method, options={"memory": "128M"}, **params)
        for wider in WIDER:
            text = repr(wider).replace("DATA", str(granted.data)).replace("OTHER", str(tmp_path))
            error = client.ask(method, options=ast.literal_eval(text), **params)["error"]
            assert (error["code"], error["data"]) == (-32000, {"errno": "EPERM"}), wider
            assert next(iter(wider)) in error["message"]
    assert os.listdir(tmp_path) == []


def test_no_call_takes_wider_limits_or_other_packages(granted, tmp_path):
    with Client(granted.server) as client:
        session = client.open()
        cell = {"session": session, "code": "1"}
        calls = {"run": cell, "resume": {"session": session}, "run_once": {"code": "1"}}
        for method, params in calls.items():
            for wider in {"timeout": 101}, {"cpu_time": 51}:
                assert "at most" in client.ask(method, **params, **wider)["error"]["message"]
        wheel = str(make_wheel(tmp_path, "other"))
        refusal = client.ask("install", session=session, packages=[wheel])["error"]
        assert "does not offer" in refusal["message"]
        assert client.call("run", **cell, timeout=100, cpu_time=50)["value"] == 1


def test_the_tier_auto_stays_within_those_offered(granted):
    assert cloche.run("import subprocess", tier="auto", **granted.at).tier == "wasm"
    with pytest.raises(cloche.Error, match="bash does not run"):
        cloche.run("true", language="bash", tier="auto", **granted.at)


def test_a_paused_snapshot_brings_no_limits_of_its_own():
    tools = [cloche.Tool(lambda: 1, name="ask", approval=True)]
    with cloche.Session(tools=tools, timeout="24h") as session:
        session.run("ask()\nwhile True: pass")
        snapshot = session.snapshot()
    with (
        serving_wasm("--cpu-time", "100ms") as server,
        cloche.Session.restore(snapshot, tools=tools, **keywords(server)) as session,
    ):
        assert session.resume(approve=True).status == "timeout"


def test_a_snapshot_runs_only_on_a_guest_that_the_server_has(granted, tmp_path):
    state = ["--state-dir", tmp_path]
    assert (
        command_line("run", *state, "--session", "s", "-l", "micropython", "-c", "1").returncode
        == 0
    )
    assert command_line("sessions", "export", "s", tmp_path / "export", *state).returncode == 0
    export = (tmp_path / "export").read_bytes()
    with cloche.Session.restore(export, packages=[], **granted.at) as session:
        assert session.run("1 + 1").value == 2
    lacking = environment_without(tmp_path / "runtime", "micropython*")
    with (
        serving("--tier", "wasm", "--allow-tier", "wasm", env=lacking) as server,
        pytest.raises(cloche.Error, match="this server has not run"),
    ):
        cloche.Session.restore(export, **keywords(server))


def test_a_snapshot_chooses_no_tier_that_is_not_offered():
    with cloche.Session() as session:
        snapshot = session.snapshot()
    with serving("--tier", "jail", "--allow-tier", "jail") as server:
        for tier in None, "wasm", "jail":
            with pytest.raises(cloche.Error, match="tier"):
                cloche.Session.restore(snapshot, tier=tier, **keywords(server))
        with cloche.Session(language="bash", **keywords(server)) as session:
            result = session.shell("echo $((6 * 7))")
        assert (result.tier, result.stdout) == ("jail", "42\n")


def test_every_way_to_a_session_counts_against_the_cap():
    with serving_wasm("--max-sandboxes", "1") as server, Client(server) as client:
        for _ in range(20):
            assert client.call("run_once", code="1")["value"] == 1
        assert "error" in client.ask("restore", snapshot="damaged")
        session = client.open()
        snapshot = client.call("snapshot", session=session)
        ways = {"open": {}, "restore": {"snapshot": snapshot}, "run_once": {"code": "1"}}
        for method, params in (ways | {"fork": {"session": session}}).items():
            assert client.ask(method, **params)["error"]["data"] == {"errno": "EAGAIN"}
        client.call("close", session=session)

        with Client(server) as vanishing:
            vanishing.spin(vanishing.open())
            vanishing.socket.close_socket()
        eventually(lambda: "result" in client.ask("run_once", code="1"), 60)
        cloche.Session(**keywords(server))  # Nothing holds it, so it is collected.
        eventually(lambda: "result" in client.ask("run_once", code="1"), 60)


def test_the_operators_packages_are_not_sought_in_another_languages_index(granted):
    with cloche.Session(language="javascript") as session:
        session.run("globalThis.x = 7")
        snapshot = session.snapshot()
    with pytest.raises(cloche.Error, match=r"does not offer .* for javascript"):
        cloche.Session.restore(snapshot, packages=[granted.wheel], **granted.at)
    with cloche.Session.restore(snapshot, **granted.at) as session:
        assert session.run("x").value == 7
        with pytest.raises(cloche.Error, match=r"does not offer .* for javascript"):
            session.install(granted.wheel)


def test_a_client_cannot_suspend_the_cpu_time_by_not_taking_output():
    # The output soon waits for an answer that never comes, while the first loop spins on.
    code = "(while :; do :; done) & while :; do printf '%9999s' x; done"
    with (
        serving("--allow-tier", "jail", "--timeout", "1h", "--cpu-time", "1s") as server,
        Client(server) as client,
    ):
        client.start("run_once", code=code, options={"language": "bash"}, stream=True, paced=True)
        while "method" in (message := client.read()):
            pass
        assert "CPU time" in message["result"]["error"]["message"]
