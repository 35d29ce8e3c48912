"""Caps, bad requests, logs, metrics, MCP and the way that the server stops."""

import contextlib
import gzip
import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from doors.mcp.harness import MODERN, envelope
from doors.server.calls import (
    INTERPRETER,
    addressed,
    control,
    download,
    logged,
    metrics,
    printed,
    upload,
)
from support.cli import CLOCHE
from support.leaks import eventually
from support.serve import KEY, PATIENCE, serving


def connected(server):
    return socket.create_connection(("127.0.0.1", server.port), PATIENCE)


def answer_to(server, data):
    with connected(server) as link, link.makefile("rb") as stream:
        link.sendall(data)
        return stream.read()


def is_being_served(link):
    """Sends all of a request but its body, `{}`, and says whether the server waits for that."""
    head = f"POST /sandboxes HTTP/1.1\r\nX-API-Key: {KEY}\r\nContent-Length: 2\r\n"
    with contextlib.suppress(ConnectionError):
        link.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        return link.recv(100).startswith(b"HTTP/1.1 100")
    return False


def run_code(server, **arguments):
    params = {"name": "run_code", "arguments": arguments, "_meta": envelope()}
    headers = {
        "Authorization": f"Bearer {KEY}",
        "Content-Type": "application/json",
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "run_code",
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    body = server.request("POST", "/mcp", message, headers).body
    # A slow answer comes as a stream of events.
    return json.loads(body.rpartition(b"\ndata: ")[2])["result"]


@contextlib.contextmanager
def running_cell(server, box, code):
    """Yields the response once the cell has begun."""
    with server.connection() as link:
        body = json.dumps({"code": f"print('begun', flush=True)\n{code}"})
        link.request("POST", "/execute", body, addressed(box, INTERPRETER))
        with link.getresponse() as response:
            assert any(b"begun" in line for line in response)
            yield response


def test_sandboxes_beyond_the_caps_get_429_until_there_is_room():
    with serving("--tier", "wasm", "--max-sandboxes", "3", "--max-memory", "1G") as server:

        def create(megabytes):
            return server.request("POST", "/sandboxes", {"memoryMB": megabytes})

        first, second, refused = create(512), create(512), create(64)
        assert (first.status, second.status, refused.status) == (201, 201, 429)
        assert "--max-memory" in refused.json["message"]
        assert refused.headers["Retry-After"] == "1"
        assert control(server, "POST", first.json, "pause").status == 204
        with ThreadPoolExecutor(8) as pool:
            replies = sorted(pool.map(create, [64] * 8), key=lambda reply: reply.status)
        assert [reply.status for reply in replies] == [201] * 2 + [429] * 6
        assert "--max-sandboxes" in replies[-1].json["message"]
        assert control(server, "POST", first.json, "connect").status == 429
        assert control(server, "POST", second.json, "fork").json[0]["error"]["code"] == 429
        assert "--max-sandboxes" in run_code(server, code="1")["content"][0]["text"]
        assert control(server, "DELETE", second.json).status == 204
        assert control(server, "POST", first.json, "connect").status == 201


def test_a_pause_beyond_the_cap_on_storage_leaves_the_sandbox_running():
    with serving("--tier", "wasm", "--max-stored", "8M") as server:
        box = server.create()
        printed(server, box, "import os; x = 1; open('/work/a', 'wb').write(os.urandom(9 << 20))")
        refused = control(server, "POST", box, "pause", {"memory": False})
        assert refused.status == 429
        assert "--max-stored" in refused.json["message"]
        assert printed(server, box, "os.remove('/work/a'); print(x)") == "1"
        assert control(server, "POST", box, "pause", {"memory": False}).status == 204


def test_a_body_is_bounded_however_it_comes():
    with serving("--tier", "wasm", "--max-request", "1M") as server:
        box, most = server.create(), b"x" * (1 << 20)
        zipped = {"Content-Encoding": "gzip"}
        for data, status in [(most + b"x", 413), (most, 200)]:
            assert upload(server, box, "/work/a", data).status == status
            assert upload(server, box, "/work/a", iter([data[:9], data[9:]])).status == status
            members = gzip.compress(data[:9]) + gzip.compress(data[9:])
            assert upload(server, box, "/work/a", members, **zipped).status == status
        assert download(server, box, "/work/a").body == most
        assert upload(server, box, "/work/a", gzip.compress(most)[:-1], **zipped).status == 400
        assert upload(server, box, "/work/a", b"x", **{"Content-Encoding": "br"}).status == 415
        assert server.request("POST", "/sandboxes", most * 3).status == 413


def test_bad_requests_get_their_errors_and_the_server_goes_on():
    with serving("--tier", "wasm") as server:
        for method, path, body, status in [
            ("POST", "/sandboxes", b"{nope", 400),
            ("POST", "/sandboxes", b"[]", 400),
            ("PATCH", "/sandboxes", None, 405),
            ("GET", "/sandboxes/none", None, 404),
            ("GET", "/v2/sandboxes?state=asleep", None, 400),
            ("GET", "/v2/sandboxes?limit=0", None, 400),
            ("GET", "/v2/sandboxes?nextToken=x", None, 400),
            ("GET", "/v2/sandboxes?startedAfter=noon", None, 400),
            ("POST", "/v3/templates", b"{}", 400),
            ("GET", "/v2/templates", None, 501),
            ("GET", "/volumes", None, 501),
            ("DELETE", "/templates/base", None, 403),
            ("GET", "/" + "x" * 70_000, None, 431),
        ]:
            reply = server.request(method, path, body)
            assert (reply.status, reply.json["code"]) == (status, status), path
        health, last = b"GET /health HTTP/1.1\r\n", b"GET /health HTTP/1.0\r\n\r\n"
        assert answer_to(server, b"nonsense\r\n\r\n").startswith(b"HTTP/1.1 400")
        unframed = answer_to(server, health + b"Transfer-Encoding: gzip\r\n\r\n" + last)
        assert (unframed.count(b"HTTP/1.1 400"), unframed.count(b"HTTP/1.1 200")) == (1, 0)
        with_body = health + b"Content-Length: %d\r\n\r\n" % len(last) + last
        assert answer_to(server, with_body + last).count(b"HTTP/1.1 200") == 2


def test_slow_clients_give_way_and_a_full_server_says_so():
    with serving("--tier", "wasm", "--max-connections", "4") as server:
        box = server.create()
        with contextlib.ExitStack() as held:
            for _ in range(12):
                held.enter_context(connected(server)).sendall(b"GET /hea")
            assert printed(server, box, "print(1)") == "1"
            held.close()
            for _ in range(4):
                eventually(lambda: is_being_served(held.enter_context(connected(server))))
            assert answer_to(server, b"").startswith(b"HTTP/1.1 429")

        def has_room():
            with connected(server) as link:
                return is_being_served(link)

        eventually(has_room)


def test_the_log_and_the_metrics_tell_all_but_secrets():
    flags = ["--secret", "TOKEN=example.com", "--tier", "wasm"]
    with serving(*flags, env={"TOKEN": "hush-1"}) as server:
        box = server.create(envVars={"A": "hush-2"}, metadata={"b": "hush-3"})
        printed(server, box, "print('hush-4')")
        download(server, box, "/work/hush-5")
        server.request("GET", "/hush-6?hush-7", None, {"X-API-Key": "hush-8"})
        created = 'cloche_requests_total{route="/sandboxes",status="201"}'
        eventually(lambda: metrics(server).get(created) == 1)
        counts = metrics(server)
        assert counts['cloche_request_duration_seconds_bucket{route="/sandboxes",le="+Inf"}'] == 1
        assert counts["cloche_sandboxes_running"] == 1
        assert counts["cloche_memory_reserved_bytes"] == 512 << 20
        assert server.stop() == 0
        text = server.log_file.read_text()
        lines = [json.loads(line) for line in text.splitlines()]
    events = [line["event"] for line in lines if line["event"] != "request"]
    assert sorted(events) == ["ended", "listening", "started", "stopped", "stopping"]
    (cell,) = (line for line in lines if line.get("route") == "interpreter")
    assert (cell["method"], cell["status"], cell["sandbox"]) == ("POST", 200, logged(box))
    tokens = [box["envdAccessToken"], box["trafficAccessToken"], box["sandboxID"][20:]]
    assert not [secret for secret in ["hush", KEY, *tokens] if secret in text]


def test_mcp_sessions_count_against_the_caps_and_expire():
    with serving("--max-sandboxes", "1") as server:
        first = run_code(server, code="x = 41")["structuredContent"]
        second = run_code(server, code="x + 1", session=first["session"])["structuredContent"]
        assert (second["value"], second["tier"]) == (42, "jail")
        assert server.request("POST", "/sandboxes").status == 429
        assert run_code(server, code="1", tier="wasm")["structuredContent"]["value"] == 1
    with serving("--tier", "wasm", "--idle-timeout", "1s") as server:
        assert run_code(server, code="1")["structuredContent"]["value"] == 1
        eventually(lambda: metrics(server)["cloche_sandboxes_running"] == 0)


def test_a_request_may_finish_while_the_server_stops():
    with serving("--tier", "wasm", "--drain", "100s") as server, connected(server) as link:
        assert is_being_served(link)
        server.process.terminate()
        eventually(lambda: any(line["event"] == "stopping" for line in server.log()))
        link.sendall(b"{}")
        assert link.recv(100).startswith(b"HTTP/1.1 201")
        assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("tier", ["wasm", "jail"])
def test_an_endless_cell_holds_up_neither_a_kill_nor_the_stop(tier):
    with serving("--tier", tier, "--drain", "100ms") as server:
        killed, stopped = server.create(), server.create()
        with (
            running_cell(server, killed, "while True: print('x' * 10000)"),
            running_cell(server, stopped, "import time; time.sleep(1000)"),
        ):
            assert control(server, "DELETE", killed).status == 204
            assert metrics(server)["cloche_sandboxes_running"] == 1
            assert server.stop() == 0


def test_an_mcp_session_that_could_never_fit_ends_no_other():
    with serving("--tier", "wasm", "--allow-tier", "jail", "--max-memory", "1G") as server:
        session = run_code(server, code="x = 7")["structuredContent"]["session"]
        assert "--max-memory" in run_code(server, code="1", tier="jail")["content"][0]["text"]
        assert "value: 7" in run_code(server, code="x", session=session)["content"][0]["text"]


def test_a_signal_ends_a_server_that_still_waits_for_the_package_index(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(PATIENCE)
        env = os.environ | {
            "CLOCHE_CACHE_DIR": str(tmp_path / "cache"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"http://127.0.0.1:{index.getsockname()[1]}/",
            "PIP_DEFAULT_TIMEOUT": "600",
        }
        command = [CLOCHE, "serve", "--listen=127.0.0.1:0", "--state-dir", tmp_path / "state"]
        with subprocess.Popen(command, env=env) as server, index.accept()[0]:
            server.terminate()
            assert server.wait(PATIENCE) == -signal.SIGTERM
