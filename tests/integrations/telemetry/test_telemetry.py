"""Traces, as OpenTelemetry's own decoder reads them, and metrics, as Prometheus's parser does."""

import base64
import contextlib
import http.server
import json
import os
import secrets
import subprocess
import sys
import threading
import time
from pathlib import Path

import cloche
import pytest
from doors.mcp.harness import Wire, config, scripted
from doors.server.calls import INTERPRETER, addressed, metrics, printed
from support import remote
from support.cli import CLOCHE, ROOT
from support.environments import python_with
from support.jail import node_24
from support.replicas import Replicas, eventually
from support.serve import serving

HERE = Path(__file__).parent


def peer(*arguments, given=""):
    command = [python_with(HERE / "requirements.txt"), HERE / "peer.py", *arguments]
    env = {"PYTHONPATH": str(Path(cloche.__file__).parent.parent)}
    return json.loads(subprocess.check_output(command, input=given, text=True, env=env))


class Collector(http.server.ThreadingHTTPServer):
    def __init__(self):
        self.bodies, self.heads, self.statuses = [], [], []
        self.is_open = threading.Event()
        self.is_open.set()
        super().__init__(("127.0.0.1", 0), Export)

    def env(self, **more):
        url = f"http://127.0.0.1:{self.server_port}"
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "20", **more}

    def spans(self, trace=None, count=0):
        """Those of one trace, by name, once there are so many."""
        mark = bytes.fromhex(trace or "")
        eventually(lambda: sum(body.count(mark) for body in self.bodies) >= count)
        wanted = [base64.b64encode(body).decode() for body in self.bodies if mark in body]
        spans = peer("decode", given=json.dumps(wanted))
        return {span["name"]: span for span in spans if trace in {None, span["trace"]}}


class Export(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.heads.append((self.path, self.headers))
        self.server.is_open.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.bodies.append(body)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def collecting():
    with Collector() as started:
        threading.Thread(target=started.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield started
        finally:
            started.is_open.set()
            started.shutdown()


@pytest.fixture(scope="module")
def collector():
    with collecting() as started:
        yield started


@pytest.fixture(scope="module")
def replicas(collector, tmp_path_factory):
    env = collector.env(
        OTEL_EXPORTER_OTLP_HEADERS="x-team=a%20b, x-other=c=",
        OTEL_SERVICE_NAME="sandboxes",
        OTEL_RESOURCE_ATTRIBUTES="service.name=overruled,zone=%C3%A9%FF",
    )
    flags = ["--tier=wasm", f"--allow-host=127.0.0.1:{collector.server_port}"]
    with Replicas(tmp_path_factory.mktemp("replicas"), *flags, env=env) as started:
        started.start(0, 1, 2)
        yield started


@pytest.fixture(scope="module")
def tenants(replicas):
    return replicas.tenant("red")[0], replicas.tenant("blue")[0]


def caller(flags="01"):
    trace, span = secrets.token_hex(16), secrets.token_hex(8)
    return trace, span, f"00-{trace}-{span}-{flags}"


def assert_chain(spans, parent, *names):
    for name in names:
        assert spans[name]["parent"] == parent, name
        parent = spans[name]["id"]


def test_a_request_that_is_passed_on_is_one_trace_with_no_secret(collector, replicas, tenants):
    box, (trace, parent, header), began = tenants[0].create(), caller(), time.time_ns()
    headers = addressed(box, INTERPRETER) | {"traceparent": header, "tracestate": "a=1"}
    replicas[1].request("POST", "/execute?private", {"code": "raise OSError('private')"}, headers)
    spans = collector.spans(trace, 3)
    assert_chain(spans, parent, "POST forwarded", "POST interpreter", "cell")
    request, cell = spans["POST interpreter"], spans["cell"]
    assert (
        began
        <= request["began"]
        <= cell["began"]
        < cell["ended"]
        <= request["ended"]
        <= time.time_ns()
    )
    assert (request["kind"], request["status"]) == ("SPAN_KIND_SERVER", "STATUS_CODE_UNSET")
    assert request["attributes"]["http.response.status_code"] == 200
    assert (cell["status"], cell["state"]) == ("STATUS_CODE_ERROR", "a=1")
    assert {"cloche.tenant": "red", "cloche.tier": "wasm", "error.type": "error"}.items() <= cell[
        "attributes"
    ].items()
    assert cell["attributes"]["cloche.cpu_seconds"] >= 0
    assert (cell["resource"]["service.name"], cell["resource"]["zone"]) == ("sandboxes", "é\ufffd")
    path, sent = collector.heads[0]
    assert (path, sent["x-team"], sent["x-other"]) == ("/v1/traces", "a b", "c=")
    assert sent["Content-Type"] == "application/x-protobuf"
    for secret in "private", tenants[0].key, box["sandboxID"][20:], box["envdAccessToken"]:
        assert secret.encode() not in b"".join(collector.bodies)


def test_tool_calls_and_requests_of_a_cell(collector, replicas):
    trace, parent, header = caller()
    url = f"http://127.0.0.1:{collector.server_port}/hidden?hidden"
    code = f"""import urllib.request
try: price(item='hidden')
finally: urllib.request.urlopen({url!r})"""
    with remote.Client(replicas[0]) as client:
        session = client.open(tools=[{"name": "price"}])
        client.start("run", session=session, code=code, traceparent=header)
        client.send(id=client.read()["id"], error={"code": 1, "message": "hidden"})
        client.response()
        spans = collector.spans(trace, 4)
    assert_chain(spans, parent, "run", "cell", "execute_tool price")
    assert_chain(spans, parent, "run", "cell", "GET")
    assert spans["execute_tool price"]["status"] == "STATUS_CODE_ERROR"
    assert spans["GET"]["attributes"]["http.response.status_code"] == 501
    assert b"hidden" not in b"".join(collector.bodies)


def test_mcp_on_pipes_sends_its_last_spans_as_it_ends(collector, tmp_path):
    trace, parent, header = caller()
    env = collector.env(OTEL_BSP_SCHEDULE_DELAY="3600000")
    with Wire(*config(tmp_path, shop=scripted()), env=env) as wire:
        arguments = {"code": "await shop.add(1, 2)"}
        wire.request(
            "tools/call", _meta={"traceparent": header}, name="run_code", arguments=arguments
        )
    assert_chain(collector.spans(trace), parent, "tools/call", "cell", "execute_tool shop.add")


def test_the_python_sdk_joins_its_callers_span(collector, replicas):
    for trace, parent in peer("call", replicas[0].url, replicas[0].key):
        assert_chain(collector.spans(trace, 2), parent, "run", "cell")


def test_the_typescript_sdk_joins_its_callers_span(collector, replicas):
    subprocess.run([sys.executable, ROOT / "tools" / "npm_install.py", HERE], check=True)
    command = [node_24(), HERE / "caller.js", replicas[0].url, replicas[0].key]
    env = {"PATH": os.defpath, "CLOCHE_PROGRAM": str(CLOCHE), **collector.env()}
    for trace, parent in json.loads(subprocess.check_output(command, env=env)):
        assert_chain(collector.spans(trace, 2), parent, "run_once", "cell")


def test_a_callers_decision_holds_and_a_wrong_header_starts_a_trace(collector, replicas):
    unsampled, wrong, later, last = caller("00"), caller("01-more"), caller(), caller()
    for header in unsampled[2], wrong[2], f"07{later[2][2:]}-more", last[2]:
        with remote.Client(replicas[0]) as client:
            assert (
                "no session"
                in client.ask("pending", session=1, traceparent=header)["error"]["message"]
            )
    assert collector.spans(last[0], 1)
    assert collector.spans(later[0], 1)["pending"]["parent"] == later[1]
    for trace, *_ in unsampled, wrong:
        assert bytes.fromhex(trace) not in b"".join(collector.bodies)


def test_a_stuck_collector_costs_only_spans_and_one_that_is_busy_is_asked_again():
    with collecting() as slow:
        slow.is_open.clear()
        env = slow.env(OTEL_BSP_MAX_QUEUE_SIZE="4", OTEL_EXPORTER_OTLP_TIMEOUT="600000")
        with serving("--tier=wasm", env=env) as server:
            for _ in range(20):
                assert server.request("GET", "/sandboxes").status == 200
            eventually(lambda: metrics(server)["cloche_spans_dropped_total"] >= 12)
            slow.statuses.append(503)
            slow.is_open.set()

            def counted():
                series = metrics(server)
                return series["cloche_spans_exported_total"], series["cloche_spans_dropped_total"]

            eventually(lambda: sum(counted()) == 20)
            assert counted()[0] == b"".join(slow.bodies).count(b"GET /sandboxes") >= 4


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_TRACES_SAMPLER", "parentbased_always_off", ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=hidden%0d%0ab: c", "cannot carry"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "ftp://hidden@127.0.0.1", "http or https"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "above 0"),
    ],
)
def test_settings_that_send_nothing(name, value, said):
    with collecting() as own:
        request = json.dumps(
            {"jsonrpc": "2.0", "id": 1, "method": "run_once", "params": {"code": "1"}}
        )
        env = own.env(**{name: value})
        done = subprocess.run(
            [CLOCHE, "rpc"], input=request, env=env, capture_output=True, text=True, check=True
        )
        assert "result" in json.loads(done.stdout)
        assert (said in done.stderr, "hidden" in done.stderr, own.heads) == (True, False, [])


def test_a_ratio_keeps_the_traces_whose_ids_are_low(collector):
    low, high = (secrets.token_hex(9) + last for last in ("3" + "f" * 13, "4" + "0" * 13))
    lines = [
        json.dumps({"jsonrpc": "2.0", "method": "pending", "params": {"traceparent": header}})
        for header in (f"00-{low}-{'1' * 16}-00", f"00-{high}-{'1' * 16}-01")
    ]
    env = collector.env(OTEL_TRACES_SAMPLER="traceidratio", OTEL_TRACES_SAMPLER_ARG="0.25")
    subprocess.run([CLOCHE, "rpc"], input="\n".join(lines), env=env, text=True, check=True)
    assert [bytes.fromhex(trace) in b"".join(collector.bodies) for trace in (low, high)] == [
        True,
        False,
    ]


def price() -> int:
    return 3


def test_a_tenant_sees_only_its_own_series(replicas, tenants):
    red, blue = tenants
    printed(red, red.create(), "1")
    printed(blue, blue.create(), "1 / 0")
    with cloche.Session(tools=[price], url=blue.url, api_key=blue.key) as session:
        session.run("price()")
    own, everything = (
        peer("metrics", given=server.request("GET", "/metrics").body.decode())
        for server in (blue, replicas[0])
    )
    assert {labels.get("tenant") for _, labels, _ in own} == {"blue"}
    wasm = {"tenant": "blue", "tier": "wasm"}
    for sample in [
        ["cloche_cells_total", wasm | {"status": "error"}, 1],
        ["cloche_cells_total", wasm | {"status": "ok"}, 1],
        ["cloche_cell_duration_seconds_count", wasm, 2],
        ["cloche_tool_calls_total", wasm | {"status": "ok"}, 1],
        ["cloche_tenant_sandboxes", wasm | {"state": "running"}, 1],
        ["cloche_tenant_requests_total", {"tenant": "blue", "status": "201"}, 1],
    ]:
        assert sample in own
        assert sample in everything
    running = sum(value for name, _, value in everything if name == "cloche_tenant_sandboxes")
    assert ["cloche_sandboxes_running", {}, running] in everything
    assert running >= 2
