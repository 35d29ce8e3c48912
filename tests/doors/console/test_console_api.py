"""The console's API, `cloche ps`, and the histories of a server's sessions."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import cloche
import pytest
from support.cli import cloche as command
from support.remote import keywords, serving_wasm
from support.serve import PATIENCE
from support.tenants import as_tenant

PAY = cloche.Tool(lambda amount, to="": f"paid {amount}", name="pay", approval=True)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("console")


@pytest.fixture(scope="module")
def operator(state, private_state_folder):
    with serving_wasm("--state-dir", state, "--allow-tier", "jail") as server:
        yield server


@pytest.fixture(scope="module")
def acme(operator, state):
    return as_tenant(operator, state, "acme")


@pytest.fixture(scope="module")
def rival(operator, state):
    return as_tenant(operator, state, "rival")


def get(server, path):
    reply = server.request("GET", f"/console/api/{path}")
    assert reply.status == 200, reply.body
    return reply.json


def post(server, path, **body):
    return server.request("POST", f"/console/api/{path}", body)


def listed(server, id):
    return next(iter(get(server, f"sandboxes?match={id}")["sandboxes"]), None)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ps(server, *flags, key=None):
    env = {"PATH": os.environ["PATH"], "CLOCHE_API_KEY": server.key if key is None else key}
    return command("ps", "--url", server.url, *flags, env=env)


def test_a_key_reaches_its_own_tenant_and_the_operators_reaches_all(operator, acme, rival):
    with cloche.Session(tools=[PAY], **keywords(acme)) as session:
        call = session.run("open('f', 'w').write('x'); pay(1)").pending.id
        assert listed(acme, session.id)["state"] == "waiting"
        assert listed(operator, session.id)["tenant"] == "acme"
        assert listed(rival, session.id) is None
        assert [each["call"] for each in get(operator, "approvals")["approvals"]] == [call]
        assert get(rival, "approvals") == {"approvals": [], "count": 0}
        reads = [f"sandboxes/{session.id}/{part}" for part in ("history?", "files?", "file?path=f")]
        for tenant in ("", "&tenant=acme"):
            for path in reads:
                assert rival.request("GET", f"/console/api/{path}{tenant}").status == 404
            for action in ("answer", "pause", "kill"):
                path = f"sandboxes/{session.id}/{action}?{tenant}"
                assert post(rival, path, call=call, approve=True).status == 404
        for path in ("viewer?", "sandboxes?", "approvals?", "histories?", *reads):
            assert rival.request("GET", f"/console/api/{path}&tenant=acme").status == 404
            assert operator.request("GET", f"/console/api/{path}&tenant=acme").status == 200
            assert acme.request("GET", f"/console/api/{path}", headers={}).status == 401
        assert session.resume().status == "paused"
    until(lambda: get(acme, f"histories?match={session.id}")["histories"])
    assert get(rival, "histories")["histories"] == []
    assert rival.request("GET", f"/console/api/sandboxes/{session.id}/history").status == 404


@pytest.mark.parametrize("name", [None, "billing"])
def test_an_answer_is_recorded_once_and_taken_by_resume(operator, acme, name):
    with cloche.Session(name=name, tools=[PAY], **keywords(acme)) as session:
        call = session.run("pay(2**60 + 1, to='a\\u202eb'), pay(2), pay(3)").pending.id
        (waiting,) = get(acme, "approvals")["approvals"]
        assert waiting["arguments"] == [['"amount"', str(2**60 + 1)], ['"to"', '"a\\u202eb"']]
        path = f"sandboxes/{session.id}/answer?tenant=acme"
        assert post(acme, path, call="0" * 32, approve=True).status == 409
        assert post(acme, path, call=call, approve="no").status == 400
        assert post(operator, path, call=call, approve=True, by="Ada", reason="ok").status == 200
        assert post(acme, path, call=call, approve=False).status == 409
        assert get(acme, "approvals")["count"] == 0
        session.resume()
        call = session.resume(True, by="Bob").pending.id
        assert post(acme, path, call=call, approve=False, reason="too many").status == 200
        assert "too many" in session.resume().error.message
        answers = [entry for entry in session.history() if entry["kind"] == "approval"]
    assert [(each["by"], each["through"], each["reason"], each["tool"]) for each in answers] == [
        ("Ada (operator)", "console", "ok", "pay"),
        ("Bob (acme)", "resume", "", "pay"),
        ("acme", "console", "too many", "pay"),
    ]


def test_a_history_carries_over_to_a_name_and_outlasts_its_session(acme, state):
    session = cloche.Session(**keywords(acme))
    session.run("open('kept.txt', 'w').write('here')")
    with session.fork() as twin:
        twin.run("'twin'")
        assert [entry["code"] for entry in twin.history()] == ["'twin'"]
    session.keep("report")
    session.run("2")
    entries = session.history()
    session.detach()
    assert [entry["text"] for entry in entries] == ["4", "2"]
    file = acme.request("GET", f"/console/api/sandboxes/{session.id}/file?path=kept.txt")
    assert (file.body, file.headers["Content-Security-Policy"]) == (b"here", "sandbox")
    assert post(acme, f"sandboxes/{session.id}/kill").status == 200
    assert listed(acme, session.id) is None
    page = get(acme, f"sandboxes/{session.id}/history")
    assert page["entries"] == entries
    assert "entries" not in get(acme, f"sandboxes/{session.id}/history?unless={page['version']}")
    for name in ("report", session.id):
        done = command("sessions", "log", name, "--json", "--state-dir", state, "--tenant", "acme")
        assert [json.loads(line) for line in done.stdout.splitlines()] == entries


def test_a_running_cell_shows_its_cpu_time_and_can_be_paused(acme):
    with cloche.Session(**keywords(acme)) as session, ThreadPoolExecutor() as pool:
        cell = pool.submit(session.run, "x = 7\nwhile True: pass")
        try:
            until(lambda: listed(acme, session.id)["cpu_ms"] > 100)
        finally:
            assert post(acme, f"sandboxes/{session.id}/pause").status == 200
        assert cell.result().status == "interrupted"
        assert session.run("x").value == 7
        assert listed(acme, session.id)["memory"] > 0


def test_a_client_cannot_change_what_is_recorded(acme):
    for option in ({"history_size": 0}, {"history_retention": 1}):
        with pytest.raises(cloche.Error, match="a remote client cannot set it"):
            cloche.Session(**option, **keywords(acme))


def test_a_sandbox_of_e2b_has_a_history_and_files(acme):
    sandbox = acme.create("jail")
    headers = {
        "E2b-Sandbox-Id": sandbox["sandboxID"],
        "E2b-Sandbox-Port": "49999",
        "X-Access-Token": sandbox["envdAccessToken"],
    }
    code = "open('made.txt', 'w').write('by a cell'); print('hi')"
    assert acme.request("POST", "/execute", {"code": code}, headers).status == 200
    id = sandbox["sandboxID"][:20]
    (entry,) = get(acme, f"sandboxes/{id}/history")["entries"]
    assert (entry["code"], entry["stdout"]) == (code, "hi\n")
    assert {"name": "made.txt", "type": "file", "size": 9} in get(acme, f"sandboxes/{id}/files")[
        "files"
    ]
    assert (
        acme.request("GET", f"/console/api/sandboxes/{id}/file?path=made.txt").body == b"by a cell"
    )
    assert sandbox["sandboxID"] not in json.dumps(get(acme, "sandboxes"))
    assert post(acme, f"sandboxes/{id}/kill").status == 200


def test_code_is_tried_under_the_keys_policy(acme):
    assert post(acme, "run", code="6 * 7", language="javascript").json["text"] == "42"
    assert post(acme, "run", code="1", tier="vm").status == 403
    assert post(acme, "run", language="python").status == 400
    assert acme.request("GET", "/console/api/run").status == 405
    assert acme.request("GET", "/console/api/sandboxes?limit=x").status == 400


def test_only_the_consoles_own_origin_is_admitted(acme):
    def status(origin):
        headers = {"X-API-Key": acme.key, "Host": "console.test", "Origin": origin}
        return acme.request("GET", "/console/api/viewer", headers=headers).status

    assert status("https://console.test") == 200
    assert status("https://other.test") == status("https://a.console.test") == status("null") == 403


def test_ps_lists_what_the_key_may_see(operator, acme, rival):
    with cloche.Session(name="nightly", **keywords(acme)) as session:
        session.run("1")
        heading, *rows = (line.split() for line in ps(operator).stdout.decode().splitlines())
        assert heading[:6] == ["ID", "NAME", "TENANT", "DOOR", "TIER", "STATE"]
        assert [session.id, "nightly", "acme", "sdk", "wasm", "running"] in [r[:6] for r in rows]
        assert session.id in [each["id"] for each in json.loads(ps(acme, "--json").stdout)]
        assert json.loads(ps(rival, "--json").stdout) == []
    for key, complaint in (("wrong", b"does not know the key"), ("", b"set CLOCHE_API_KEY")):
        refused = ps(acme, key=key)
        assert refused.returncode == 125 and complaint in refused.stderr


def test_a_tenants_histories_are_bounded_together_and_expire_unused(tmp_path):
    def stored(tenant):
        return list((tmp_path / "tenants" / tenant / "histories").glob("?" * 64))

    with serving_wasm("--state-dir", tmp_path, "--history-size", "16K") as server:
        quiet, busy = (as_tenant(server, tmp_path, name) for name in ("quiet", "busy"))
        for tenant in [quiet, *[busy] * 80]:
            with cloche.Session(**keywords(tenant)) as session:
                session.run("1")
        # Each counts as 4 KiB.
        assert 50 < len(stored("busy")) <= 16 * 4 and len(stored("quiet")) == 1
        assert get(busy, f"sandboxes/{session.id}/history")["entries"]
    with serving_wasm("--state-dir", tmp_path, "--history-retention", "1s"):
        until(lambda: not stored("quiet") + stored("busy"))
