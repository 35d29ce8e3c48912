"""Three replicas, of which any takes any request of any door."""

import gzip
import hashlib
import hmac
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import cloche
import pytest
from doors.mcp.harness import LEGACY, MODERN, config, envelope, scripted
from doors.server.calls import addressed, control, download, printed, signed, state, upload
from support import remote
from support.cli import CLOCHE
from support.replicas import Replicas, eventually
from support.serve import KEY, serving

ROOT = "/api/v2/sandboxes"


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    flags = ["--tier=wasm", "--allow-tier=jail", "--approve=shop.pay*"]
    with Replicas(folder, *flags, *config(folder, shop=scripted())) as started:
        started.start(0, 1, 2)
        yield started


@pytest.fixture(scope="module")
def team(replicas):
    return replicas.tenant("team")


def at(server):
    return {"url": server.url, "api_key": server.key}


def test_a_token_a_signed_url_and_a_host_name_lead_to_the_owner(team):
    a, b, c = team
    box = a.create("jail")
    assert (
        upload(b, box, "a.txt", gzip.compress(b"x" * 99999), **{"Content-Encoding": "gzip"}).status
        == 200
    )
    assert download(c, box, "a.txt").body == b"x" * 99999
    query = signed(box, "a.txt", "read")
    assert b.request("GET", "/files?" + urlencode(query), headers={}).body == b"x" * 99999
    assert b.request("GET", "/files?" + urlencode(query | {"path": "b"}), headers={}).status == 401
    assert b.request("GET", "/health", headers=addressed(box, token="wrong")).status == 401
    echo = """if True:
        import http.server, threading
        class Echo(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200); self.end_headers()
                self.wfile.write(f"{self.path} {self.headers}".lower().encode())
        threading.Thread(target=http.server.HTTPServer(("", 8000), Echo).serve_forever).start()"""
    assert printed(c, box, echo) == ""
    headers = {"Host": f"8000-{box['sandboxID']}.localhost", "X-API-Key": a.key}
    seen = b.request("GET", "/peer", headers=headers).body.decode()
    assert seen.startswith("/peer ")
    assert "cloche-peer" not in seen
    assert a.key not in seen
    assert control(c, "DELETE", box).status == 204
    assert [control(server, "GET", box).status for server in team] == [404] * 3


def test_listings_are_gathered_in_order_and_stay_within_a_tenant(replicas, team):
    own = replicas.tenant("lister")
    made = [server.create()["sandboxID"] for server in [*own, own[0], own[0]]]
    found, query = [], {"limit": 2, "order": "asc"}
    for server in own:
        reply = server.request("GET", "/v2/sandboxes?" + urlencode(query))
        found += [box["sandboxID"] for box in reply.json]
        query["nextToken"] = reply.headers["X-Next-Token"]
    assert (found, query["nextToken"]) == (made, None)
    metrics = own[1].request("GET", "/sandboxes/metrics?sandbox_ids=" + ",".join(made))
    assert set(metrics.json["sandboxes"]) <= set(made)
    assert own[1].request("GET", "/v2/sandboxes?limit=0").status == 400
    for server in team:
        assert server.request("DELETE", f"/sandboxes/{made[0]}").status == 404
        assert not {box["sandboxID"] for box in server.request("GET", "/sandboxes").json} & set(
            made
        )


def test_a_snapshot_replaces_one_of_its_name_on_another_replica(team):
    a, b, c = team
    for number, server in enumerate([a, b]):
        box = server.create()
        printed(c, box, f"x = {number}")
        assert control(c, "POST", box, "snapshots", {"name": "shared"}).status == 201
        assert [printed(c, each.create("shared"), "print(x)") for each in (a, c)] == [
            str(number)
        ] * 2
    assert [each["snapshotID"] for each in c.request("GET", "/snapshots?name=shared").json] == [
        "shared"
    ]
    assert c.request("GET", "/templates/aliases/shared").status == 200
    assert a.request("DELETE", "/templates/shared").status == 204
    assert c.request("POST", "/sandboxes", {"templateID": "shared"}).status == 404


def test_a_template_is_built_through_all(team):
    a, b, c = team
    build = a.request("POST", "/v3/templates", {"name": "built"}).json["buildID"]
    url = urlsplit(b.request("GET", f"/templates/built/files/{'a' * 64}").json["url"])
    assert c.request("PUT", f"{url.path}?{url.query}", b"archive", {}).status == 200
    assert c.request("PUT", f"{url.path}?{url.query}0", b"archive", {}).status == 401
    recipe = {"fromTemplate": "jail", "steps": [{"type": "RUN", "args": ["echo 7 > ~/a"]}]}
    assert c.request("POST", f"/v2/templates/built/builds/{build}", recipe).status == 202
    status = f"/templates/built/builds/{build}/status"
    eventually(lambda: b.request("GET", status).json["status"] in {"ready", "error"})
    assert download(a, c.create("built"), "a").body == b"7\n"
    assert control(b, "POST", b.create(), "snapshots", {"name": "apart"}).status == 201
    build = c.request("POST", "/v3/templates", {"name": "next"}).json["buildID"]
    refused = b.request("POST", f"/v2/templates/next/builds/{build}", {"fromTemplate": "apart"})
    assert "another replica" in refused.json["message"]


def test_a_repeated_creation_makes_one_sandbox(team):
    headers = {"X-API-Key": team[0].key, "Idempotency-Key": "once"}
    replies = [server.request("POST", "/sandboxes", {}, headers) for server in team]
    assert len({reply.json["sandboxID"] for reply in replies}) == 1


def test_langsmiths_names_links_and_snapshots(team):
    a, b, c = team
    wish = {"name": "only", "snapshot": "jail"}
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda each: each.request("POST", f"{ROOT}/boxes", wish), team))
    assert sorted(reply.status for reply in replies) == [201, 409, 409]
    for server in team:
        plane = urlsplit(server.request("GET", f"{ROOT}/boxes/only").json["dataplane_url"]).path
        done = server.request("POST", f"{plane}/execute", {"command": "echo -n . >> /tmp/a"})
        assert done.json["exit_code"] == 0
    url = urlsplit(
        a.request("POST", f"{ROOT}/boxes/only/download-url", {"path": "/tmp/a"}).json[
            "download_url"
        ]
    )
    assert {each.request("GET", f"{url.path}?{url.query}", headers={}).body for each in team} == {
        b"..."
    }

    other = team[[reply.status for reply in replies].index(409)]
    assert other.request("POST", f"{ROOT}/boxes", wish | {"name": "other"}).status == 201
    assert c.request("PATCH", f"{ROOT}/boxes/other", {"name": "only"}).status == 409
    ids = [
        b.request("POST", f"{ROOT}/boxes/{name}/snapshot", {"name": "kept"}).json["id"]
        for name in ("other", "only")
    ]
    eventually(lambda: len(a.request("GET", f"{ROOT}/snapshots").json["items"]) == 2)
    listed = c.request("GET", f"{ROOT}/snapshots?sort_order=asc").json["items"]
    assert [(each["id"], each["tags"]) for each in listed] == [(ids[0], []), (ids[1], ["latest"])]
    for server in team:
        assert server.request("GET", f"{ROOT}/snapshots/kept").json["id"] == ids[1]
    tags = a.request("GET", f"{ROOT}/snapshots-by-name/kept").json["tags"]
    assert tags == [{"tag": "latest", "snapshot_id": ids[1]}]
    assert a.request("GET", f"{ROOT}/boxes?limit=1").json["next_cursor"] == "1"
    done = b.request("POST", f"{ROOT}/boxes/batch-delete", {"names": ["only", "other", "no"]}).json
    assert (sorted(done["deleted"]), [each["name"] for each in done["skipped"]]) == (
        ["only", "other"],
        ["no"],
    )


def test_clients_that_want_one_name_at_once_get_one_session(team):
    def count(job):
        server, name = job
        with cloche.Session(name=name, **at(server)) as session:
            return session.id, session.run("n = globals().get('n', 0) + 1; n").value

    for name in "ab":
        with ThreadPoolExecutor(6) as pool:
            ids, values = zip(
                *pool.map(count, [(server, name) for server in team * 2]), strict=True
            )
        assert (len(set(ids)), sorted(values)) == (1, [1, 2, 3, 4, 5, 6])
    for server in team:
        with cloche.Session.connect(ids[0], **at(server)) as session:
            assert session.run("n").value == 6
        with cloche.Session(**at(server)) as session, pytest.raises(cloche.Error, match="'a'"):
            session.keep("a")
    with pytest.raises(cloche.Error, match=r"no .*session"):
        cloche.Session.connect("absent", **at(team[0]))


def post(server, message, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers |= {"X-API-Key": server.key, "Content-Type": "application/json"}
    return server.request("POST", "/mcp", {"jsonrpc": "2.0", **message}, headers)


def result_in(reply):
    return json.loads(reply.body.rpartition(b"data: ")[2])["result"]


def modern(server, method, **params):
    message = {"id": 1, "method": method, "params": params | {"_meta": envelope()}}
    name = params.get("name", params.get("uri"))
    return result_in(
        post(server, message, MCP_Protocol_Version=MODERN, Mcp_Method=method, Mcp_Name=name)
    )


def test_mcp_handles_and_legacy_conversations(replicas):
    a, b, c = replicas
    code = "x = 41; open('a.txt', 'w').write('hi')"
    first = modern(a, "tools/call", name="run_code", arguments={"code": code})
    handle = first["structuredContent"]["session"]
    arguments = {"code": "x + 1", "session": handle}
    assert (
        modern(b, "tools/call", name="run_code", arguments=arguments)["structuredContent"]["value"]
        == 42
    )
    assert (
        modern(c, "resources/read", uri=f"cloche://{handle}/a.txt")["contents"][0]["text"] == "hi"
    )

    # The conversation is on one replica and the session on another, and a third takes the answer.
    hello = {"protocolVersion": LEGACY, "capabilities": {"elicitation": {}}}
    conversation = post(b, {"id": 1, "method": "initialize", "params": hello}).headers[
        "Mcp-Session-Id"
    ]
    assert result_in(post(c, {"id": 2, "method": "ping"}, Mcp_Session_Id=conversation)) == {}
    headers = {"X-API-Key": KEY, "Content-Type": "application/json", "Mcp-Session-Id": conversation}
    params = {
        "name": "run_code",
        "arguments": arguments | {"code": "await shop.pay_bill(euros=x); x"},
    }
    with c.connection() as link:
        call = {"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": params}
        link.request("POST", "/mcp", json.dumps(call), headers)
        events = (json.loads(line[5:]) for line in link.getresponse() if line.startswith(b"data:"))
        question = next(event for event in events if event.get("method") == "elicitation/create")
        yes = {"id": question["id"], "result": {"action": "accept", "content": {"approve": True}}}
        assert post(c, yes, Mcp_Session_Id=conversation).status == 202
        assert list(events)[-1]["result"]["structuredContent"]["value"] == 41
    assert c.request("DELETE", "/mcp", headers=headers).status == 200
    assert [post(each, call, Mcp_Session_Id=conversation).status for each in replicas] == [404] * 3


def test_the_console_shows_and_answers_for_all(replicas):
    own = replicas.tenant("watched")

    def pay(euros: int) -> int:
        return euros

    tools = [cloche.Tool(pay, approval=True)]
    boxes = [server.create()["sandboxID"][:20] for server in own]
    with cloche.Session(name="payer", tools=tools, **at(own[0])) as session:
        call = session.run("pay(5)").pending.id
        shown = own[1].request("GET", "/console/api/sandboxes").json
        assert [each["id"] for each in shown["sandboxes"]] == [session.id, *reversed(boxes)]
        assert shown["counts"] == {"running": 3, "waiting": 1, "paused": 0}
        inbox = own[2].request("GET", "/console/api/approvals").json
        assert ([each["call"] for each in inbox["approvals"]], inbox["count"]) == ([call], 1)
        path, yes = f"/console/api/sandboxes/{session.id}", {"call": call, "approve": True}
        assert replicas[1].request("POST", f"{path}/answer", yes).status == 404
        assert replicas[1].request("POST", f"{path}/answer?tenant=watched", yes).status == 200
        assert session.resume().value == 5
        assert own[2].request("GET", f"{path}/history").json["entries"]


def seal(key, method, target, body="", to="any", age=0):
    fields = [to, str(int(time.time()) - age), "0" * 32]
    message = "\n".join(["request", *fields, method, target, body])
    return ".".join([*fields, hmac.new(key.encode(), message.encode(), hashlib.sha256).hexdigest()])


def test_only_the_operators_key_makes_a_peer(replicas, team):
    a, b, _ = replicas
    box = a.create()
    body = json.dumps({"question": {"find": {"kind": "computer", "name": box["sandboxID"][:20]}}})

    def ask(server, mark):
        return server.request("POST", "/peer", body, {"Cloche-Peer": mark, "X-API-Key": KEY})

    assert ask(a, seal(KEY, "POST", "/peer", body)).json["answer"]["has"] == {}
    for mark in [
        "",
        seal(team[0].key, "POST", "/peer", body),
        seal(KEY, "POST", "/peer", "another body"),
        seal(KEY, "POST", "/peer", body, age=400),
    ]:
        assert ask(a, mark).status == 401
    # What has been passed on goes no further, still needs its key, and is for one process.
    instance = ask(b, seal(KEY, "POST", "/peer", body)).json["instance"]
    path = f"/sandboxes/{box['sandboxID']}"
    for to, key, status in [(instance, KEY, 404), (instance, "", 401), ("earlier", KEY, 503)]:
        headers = {"Cloche-Peer": seal(KEY, "GET", path, to=to), "X-API-Key": key}
        assert b.request("GET", path, headers=headers).status == status
    assert state(b, box) == "running"


def test_a_server_with_another_key_is_no_replica(replicas):
    flags = ["--tier=wasm", f"--peer=localhost:{replicas[0].port}", "--replicas=2"]
    with serving(*flags, key="another") as stranger:
        assert stranger.request("GET", "/sandboxes").status == 503
        assert state(stranger, stranger.create()) == "running"
        eventually(
            lambda: any("CLOCHE_API_KEY" in line.get("error", "") for line in stranger.log())
        )
        with remote.Client(stranger) as client:
            assert client.ask("open", options={"name": "a"})["error"]["data"]["errno"] == "EAGAIN"


@pytest.mark.parametrize(
    ("flag", "key", "cause"),
    [
        ("--peer=127.0.0.1", KEY, "HOST:PORT"),
        ("--peer=http://127.0.0.1:1", KEY, "HOST:PORT"),
        ("--peer=127.0.0.1:1", "", "CLOCHE_API_KEY"),
        ("--replicas=3", KEY, "--peer"),
    ],
)
def test_wrong_flags_are_named(flag, key, cause, tmp_path):
    command = [CLOCHE, "serve", "--listen=127.0.0.1:0", "--state-dir", tmp_path, flag]
    env = {"CLOCHE_API_KEY": key}
    assert (
        cause
        in subprocess.run(command, env=env, capture_output=True, text=True, check=False).stderr
    )
