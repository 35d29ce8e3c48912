"""Keys, and what keeps their holders apart."""

import contextlib
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import cloche
import pytest
from doors.server.calls import control, download, logged, printed, state, upload
from support import cli, loopback
from support.leaks import eventually, workers
from support.remote import Client, keywords, serving_wasm
from support.serve import serving
from support.tenants import as_tenant, make_key, revoke
from support.wheels import make_wheel

BOXES = "/api/v2/sandboxes"


def routes_in(file):
    """Those in a door's table, so that a new one is tried too."""
    source = (cli.ROOT / "src/doors" / file).read_text()
    return re.findall(r'\{"(GET|HEAD|POST|PUT|PATCH|DELETE)", "(/[^"]*)"', source)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module")
def server(folder):
    with serving("--state-dir", folder) as running:
        yield running


@pytest.fixture(scope="module")
def alice(server, folder):
    return as_tenant(server, folder, "alice")


@pytest.fixture(scope="module")
def bob(server, folder):
    return as_tenant(server, folder, "bob")


def test_a_key_is_shown_once_and_stored_as_a_hash(tmp_path):
    key = make_key(tmp_path, "a", "--max-sandboxes", "3", "--tier", "wasm")
    assert re.fullmatch("e2b_[0-9a-f]{40}", key)
    assert [file.name for file in (tmp_path / "keys").iterdir()] == ["a.json"]
    assert key[4:] not in (tmp_path / "keys/a.json").read_text()
    [listed] = json.loads(cli.cloche("keys", "list", "--json", "--state-dir", tmp_path).stdout)
    assert (listed["name"], listed["max_sandboxes"], listed["tiers"]) == ("a", 3, ["wasm"])
    table = cli.cloche("keys", "list", "--state-dir", tmp_path).stdout
    assert b"--max-sandboxes 3 --tier wasm" in table


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["create", "a"], "revoke it first"),
        (["create", "../b"], "cannot name a tenant"),
        (["create", ""], "cannot name a tenant"),
        (["create", "b", "--rate", "0"], "--rate"),
        (["create", "b", "--tier", "auto"], "--tier"),
        (["create", "b", "--secret", "A B"], "[AS:]NAME[=HOST]"),
        (["create", "b", "--no-network", "--allow-host", "a.test"], "no network"),
        (["revoke", "b"], "there is no key 'b'"),
    ],
)
def test_a_mistake_with_keys_is_named(tmp_path, arguments, cause):
    make_key(tmp_path, "a")
    failed = cli.cloche("keys", *arguments, "--state-dir", tmp_path)
    assert (failed.returncode, failed.stdout) == (125, b"")
    assert cause in failed.stderr.decode()
    assert len(list((tmp_path / "keys").iterdir())) == 1


def test_a_revoked_key_opens_nothing_and_its_successor_finds_the_work(server, folder):
    carol = as_tenant(server, folder, "carol")
    box = carol.create("wasm", autoPause=True)
    upload(carol, box, "kept", b"1")
    kept = cloche.Session(name="work", tier="wasm", **keywords(carol))
    kept.run("x = 7")
    with cloche.Session(tier="wasm", **keywords(carol)) as passing:
        revoke(folder, "carol")
        assert carol.request("GET", "/v2/sandboxes").status == 401
        assert download(carol, box, "kept").status == 502
        with pytest.raises(cloche.Error, match="has ended"):
            passing.run("1")
    with pytest.raises(cloche.Error, match="401"):
        kept.run("x")
    kept.close()
    successor = as_tenant(server, folder, "carol")
    assert state(successor, box) == "paused"
    with cloche.Session.connect("work", **keywords(successor)) as again:
        assert again.run("x").value == 7


def test_a_damaged_key_opens_nothing_and_costs_no_other(server, folder, alice):
    dave = as_tenant(server, folder, "dave")
    file, draft = folder / "keys/dave.json", folder / "keys/draft"
    draft.write_text(json.dumps(json.loads(file.read_text()) | {"max_sandbox": 1}))
    draft.rename(file)
    assert dave.request("GET", "/v2/sandboxes").status == 401
    assert alice.request("GET", "/v2/sandboxes").status == 200
    assert b"max_sandbox" in cli.cloche("keys", "list", "--state-dir", folder).stderr
    file.unlink()


def test_no_route_of_e2b_reaches_another_tenants_things(server, alice, bob):
    box = alice.create("wasm", metadata={"of": "alice"})
    assert printed(alice, box, "x = 1") == ""
    snapshot = control(alice, "POST", box, "snapshots", {"name": "hers"}).json["snapshotID"]
    build = alice.request("POST", "/v3/templates", {"name": "built"}).json
    names = {"sandbox": box["sandboxID"], "build": build["buildID"], "hash": "0" * 64}
    hers = [logged(box), snapshot, build["buildID"], '"alice"']
    routes = routes_in("e2b/control.cc")
    assert len(routes) >= 25
    body = {"templateID": "hers", "timeout": 9, "target": "hers", "name": "hers", "tags": ["t"]}
    for other in bob, server:
        for method, route in routes:
            if (method, route) == ("POST", "/templates"):
                continue  # It makes a template of that name for the other tenant.
            path = route.format(name="hers", **names) + f"?sandbox_ids={box['sandboxID']}"
            reply = other.request(method, path, body if method != "GET" else None)
            if "{sandbox}" in route or "{build}" in route or method == "POST":
                assert reply.status in (400, 404), (method, route, reply.body)
            elif reply.status < 300:
                assert not any(each in reply.body.decode() for each in hers), (route, reply.body)
        assert other.request("GET", "/templates/aliases/hers").status == 404
    assert printed(alice, box, "print(x)") == "1"
    assert printed(alice, alice.create("hers"), "print(x)") == "1"
    his = bob.create("wasm")
    assert control(bob, "POST", his, "snapshots", {"name": "hers"}).status == 201
    assert printed(bob, bob.create("hers"), "x") == "NameError"


def test_an_idempotency_key_is_each_tenants_own(alice, bob):
    def create(tenant):
        headers = {"X-API-Key": tenant.key, "Idempotency-Key": "same"}
        return tenant.request("POST", "/sandboxes", {"templateID": "wasm"}, headers).json

    assert create(alice) == create(alice) != create(bob)


def test_no_route_of_langsmith_reaches_another_tenants_things(alice, bob):
    box = alice.request("POST", f"{BOXES}/boxes", {"name": "hers"}).json
    snapshot = alice.request("POST", f"{BOXES}/boxes/hers/snapshot", {"name": "hers"}).json
    routes = routes_in("langsmith/door.cc")
    assert len(routes) >= 30
    body = {"snapshot_id": snapshot["id"], "command": "true", "port": 80, "names": ["hers"]}
    for name, copy in [("hers", "hers"), (box["id"], snapshot["id"])]:
        for method, route in routes:
            path = BOXES + route.format(id=box["id"], box=name, snapshot=copy, name=name)
            reply = bob.request(method, path, body if method in ("POST", "PATCH") else None)
            if "{" in route or (route == "/boxes" and method == "POST"):
                assert reply.status >= 400, (method, route, reply.body)
            elif reply.status < 300:
                assert box["id"].encode() not in reply.body
                assert snapshot["id"].encode() not in reply.body
    ran = alice.request("POST", f"{BOXES}/planes/{box['id']}/execute", {"command": "echo 1 >f"})
    assert ran.json["exit_code"] == 0
    link = alice.request("POST", f"{BOXES}/boxes/hers/download-url", {"path": "f"}).json
    assert (
        alice.request("GET", link["download_url"].removeprefix(alice.url), None, {}).body == b"1\n"
    )
    assert alice.request("DELETE", f"{BOXES}/boxes/hers").status == 204


def run_over_mcp(tenant, **arguments):
    """Each time in a conversation of its own."""
    headers = {"X-API-Key": tenant.key, "Content-Type": "application/json"}
    headers["Accept"] = "application/json, text/event-stream"
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    conversation = tenant.request("POST", "/mcp", message, headers).headers["Mcp-Session-Id"]
    message |= {"method": "tools/call", "params": {"name": "run_code", "arguments": arguments}}
    headers["Mcp-Session-Id"] = conversation
    return tenant.request("POST", "/mcp", message, headers).body.decode(), message, headers


def test_mcp_reaches_neither_the_sessions_nor_the_conversations_of_another(alice, bob):
    answer, message, headers = run_over_mcp(alice, code="secret = 41 + 1", tier="wasm")
    handle = re.search("mcp-[0-9a-f]{32}", answer)[0]
    assert "there is no session" in run_over_mcp(bob, code="secret", session=handle)[0]
    assert bob.request("POST", "/mcp", message, headers | {"X-API-Key": bob.key}).status == 404
    assert "4242" in run_over_mcp(alice, code="secret * 101", session=handle)[0]


def test_sessions_and_their_names_are_each_tenants_own(server, folder, alice, bob):
    with (
        cloche.Session(name="shared", tier="wasm", **keywords(alice)) as named,
        cloche.Session(tier="wasm", **keywords(alice)) as plain,
    ):
        named.run("x = 1")
        for other in bob, server:
            for wanted in named.id, plain.id, "shared":
                with pytest.raises(cloche.Error, match="there is no session"):
                    cloche.Session.connect(wanted, **keywords(other))
        with cloche.Session(name="shared", tier="wasm", **keywords(bob)) as his:
            assert his.run("x").error.name == "NameError"
            his.close(remove=True)
        assert named.run("x").value == 1
    listed = cli.cloche("sessions", "list", "--json", "--state-dir", folder, "--tenant", "alice")
    assert [each["name"] for each in json.loads(listed.stdout)] == ["shared"]


def test_a_worker_never_passes_to_another_tenant(tmp_path):
    def worker_of(tenant):
        """The one that has done the work."""
        with cloche.Session(**keywords(tenant)) as session:
            session.run("sum(range(3_000_000))")
            times = {pid: cpu_ticks(pid) for pid in workers(server.process.pid)}
            session.run(
                "import time\nend = time.process_time() + 0.1\nwhile time.process_time() < end: pass"
            )
            return max(times, key=lambda pid: cpu_ticks(pid) - times[pid])

    def cpu_ticks(pid):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat") as stat:
            return sum(map(int, stat.read().rpartition(")")[2].split()[11:13]))
        return 0

    with serving_wasm("--state-dir", tmp_path) as server:
        tenants = [as_tenant(server, tmp_path, name) for name in "ab"]
        used = [set(), set()]
        for turn in range(8):
            used[turn % 2].add(worker_of(tenants[turn % 2]))
        assert not used[0] & used[1]
        assert len(used[0]) < 4, "workers are used again within a tenant"


def test_quotas_hold_and_leave_room_for_others(tmp_path):
    with serving_wasm("--state-dir", tmp_path, "--max-sandboxes", "8") as server:
        few = as_tenant(server, tmp_path, "few", "--max-sandboxes", "1")
        small = as_tenant(server, tmp_path, "small", "--max-memory", "100M")
        greedy, late = as_tenant(server, tmp_path, "greedy"), as_tenant(server, tmp_path, "late")
        box = few.create()
        refused = few.request("POST", "/sandboxes", {"templateID": "base"})
        assert (refused.status, "quota" in refused.json["message"]) == (429, True)
        with pytest.raises(cloche.Error, match="quota of sandboxes"):
            cloche.run("1", **keywords(few))
        control(few, "DELETE", box)
        assert cloche.run("1", **keywords(few)).value == 1

        assert cloche.run("1", **keywords(small)).value == 1
        with cloche.Session(memory="64M", **keywords(small)):
            with pytest.raises(cloche.Error, match="quota of memory"):
                cloche.Session(memory="64M", **keywords(small))

        statuses = [
            greedy.request("POST", "/sandboxes", {"templateID": "base"}).status for _ in range(6)
        ]
        assert statuses == [201] * 4 + [429] * 2
        assert cloche.run("1", **keywords(late)).value == 1


def test_what_a_tenant_stores_is_bounded(tmp_path):
    with serving_wasm("--state-dir", tmp_path) as server:
        tenant = as_tenant(server, tmp_path, "a", "--max-kept", "2", "--max-stored", "3M")
        first = cloche.Session(**keywords(tenant)).detach()
        with cloche.Session(name="large", **keywords(tenant)) as large:
            with cloche.Session(**keywords(tenant)) as third:
                with pytest.raises(cloche.Error, match="quota of kept sessions"):
                    third.detach()
                assert third.run("1").value == 1
            large.files.write("f", os.urandom(4 << 20))
            with pytest.raises(cloche.Error, match="quota of the disk"):
                large.run("1")
            assert control(tenant, "POST", tenant.create(), "pause").status == 429
            assert cloche.Session(**keywords(server)).detach()
            large.close(remove=True)
        with cloche.Session.connect(first, **keywords(tenant)) as again:
            assert again.run("1").value == 1


def test_a_rate_and_a_number_of_connections_hold(tmp_path):
    with serving_wasm("--state-dir", tmp_path) as server:
        slow = as_tenant(server, tmp_path, "slow", "--rate", "2")
        with ThreadPoolExecutor(30) as pool:
            replies = list(pool.map(lambda _: slow.request("GET", "/sandboxes"), range(30)))
        assert {reply.status for reply in replies} == {200, 429}
        assert eventually(lambda: slow.request("GET", "/sandboxes").status == 200)
        single = as_tenant(server, tmp_path, "single", "--max-connections", "1")
        with Client(single):
            assert single.request("GET", "/sandboxes").status == 429
            assert server.request("GET", "/sandboxes").status == 200
        assert eventually(lambda: single.request("GET", "/sandboxes").status == 200)


class Echo(loopback.Replier):
    def do_GET(self):
        self.server.seen.append(self.headers["Authorization"])
        self.reply(b"reached")


FETCH = """
import os, urllib.request as web
web.urlopen(web.Request(url, headers={"Authorization": os.environ.get("TOKEN", "none")})).read()
"""


def test_grants_are_within_the_servers_across_a_restart_and_a_fork(tmp_path):
    folder, data = tmp_path / "state", tmp_path / "data"
    data.mkdir()
    wheels = [make_wheel(tmp_path, name) for name in ("one", "two")]
    with loopback.serving(Echo) as near, loopback.serving(Echo) as far:
        flags = ["--state-dir", folder, "--tier", "wasm", "--allow-tier", "jail"]
        flags += ["--allow-host", near.host, "--allow-host", far.host, "--mount", f"{data}:/data"]
        flags += ["--secret", f"HERS={near.host}", "--secret", f"TOKEN={near.host}"]
        flags += ["--package", wheels[0], "--package", wheels[1]]
        env = {"HERS": "her-own-value", "TOKEN": "the-operators-value"}
        grants = ["--tier", "wasm", "--allow-host", near.host, "--allow-host", "127.0.0.1:1"]
        grants += ["--secret", "TOKEN:HERS", "--package", wheels[0], "--mount", "/data"]
        narrow, plain = make_key(folder, "narrow", *grants), make_key(folder, "plain")

        def check(session):
            assert session.run(FETCH, inputs={"url": near.url}).value == b"reached"
            assert near.seen.pop() == "her-own-value"
            assert session.run(FETCH, inputs={"url": far.url}).status == "error"
            assert session.run("import one, os; os.listdir('/data')").value == []
            assert session.run("import two").error.name == "ModuleNotFoundError"

        for _ in range(2):
            with serving(*flags, env=env) as server:
                where = {"url": server.url, "api_key": narrow}
                with cloche.Session(name="a", **where) as session, session.fork() as twin:
                    check(session)
                    check(twin)
                for wider in {"tier": "jail"}, {"allow_hosts": [far.host]}, {"packages": wheels}:
                    with pytest.raises(cloche.Error, match="not (allow|offer)"):
                        cloche.Session(**wider, **where)
                with cloche.Session(url=server.url, api_key=plain) as session:
                    assert session.run(FETCH, inputs={"url": near.url}).status == "ok"
                    assert near.seen.pop() == "none"
                    assert session.run("import two, os; os.path.exists('/data')").value is False
                warned = {
                    (line["tenant"], line["warning"]) for line in server.log() if "warning" in line
                }
                assert {name for name, text in warned if "jail" in text} == {"plain"}
                assert {name for name, text in warned if "127.0.0.1:1'" in text} == {"narrow"}
        assert far.seen == []


def test_a_key_for_tiers_that_the_server_lacks_says_so(tmp_path):
    with serving_wasm("--state-dir", tmp_path) as server:
        refused = as_tenant(server, tmp_path, "a", "--tier", "jail").request("GET", "/sandboxes")
        assert (refused.status, "none of the tiers" in refused.json["message"]) == (403, True)


def test_no_mount_may_show_the_keys(tmp_path):
    make_key(tmp_path / "unused", "a", "--keys", tmp_path / "keys")
    flags = ["--state-dir", tmp_path / "state", "--keys", tmp_path / "keys", "--listen", "0"]
    refused = cli.cloche("serve", *flags, "--mount", f"{tmp_path}/keys:/keys")
    assert b"the tenants' keys" in refused.stderr


def test_pruning_keeps_what_a_tenant_needs(tmp_path):
    with serving_wasm("--state-dir", tmp_path) as server:
        tenant = as_tenant(server, tmp_path, "a")
        cloche.Session(name="hers", preload=["decimal"], **keywords(tenant)).close()
    pruned = cli.cloche("sessions", "prune", "--older-than", "0s", "--state-dir", tmp_path)
    assert b"the session 'hers'" in pruned.stdout
