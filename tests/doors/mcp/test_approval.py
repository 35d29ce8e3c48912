"""`--approve`: who can answer, how, and what stays in the store."""

import contextlib
import json
import re
import shlex
import sqlite3

import pytest
from doors.mcp.harness import LEGACY, Wire, config, scripted, text_of
from support.cli import cloche

FORMS = {"elicitation": {}}
YES = {"action": "accept", "content": {"approve": True}}
CODE = """
print("start")
outcomes = []
for euros in (10, 20):
    try: outcomes.append(await shop.pay_bill(euros=euros))
    except ToolError: outcomes.append("refused")
outcomes
"""
CALL = {"name": "run_code", "arguments": {"code": CODE}}


class Shop:
    def __init__(self, folder):
        self.ledger, self.state = folder / "ledger", folder / "state"
        self.ledger.touch()
        self.servers = config(folder, shop=scripted("--ledger", self.ledger))

    def open(self, *flags, glob="shop.pay*", **options):
        return Wire(*self.servers, "--approve", glob, "--state-dir", self.state, *flags, **options)

    def paid(self):
        return [int(line.removeprefix("paid ")) for line in self.ledger.read_text().splitlines()]

    def sessions(self, *arguments):
        process = cloche("sessions", *arguments, "--state-dir", self.state)
        assert process.returncode == 0, process.stderr
        return process.stdout

    def stored(self):
        return {session["name"] for session in json.loads(self.sessions("list", "--json"))}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.mark.parametrize("glob", ["shop.pay-bill", "shop.pay_bill", "pay-*", "*"])
def test_a_glob_matches_either_spelling(shop, glob):
    with shop.open(glob=glob) as wire:
        result = wire.run("await shop.pay_bill(euros=5)")
    pending = result["pending"]
    assert (pending["tool"], pending["arguments"]) == ("shop.pay-bill", {"euros": 5})
    assert shop.paid() == []


def test_the_command_line_answers_also_after_a_kill(shop):
    with shop.open() as wire:
        assert wire.value("await shop.add(1, 2)") == {"sum": 3}
        paused = wire.call("run_code", code=CODE)
        session = paused["structuredContent"]["session"]
        assert not paused["isError"]
        assert "shop.pay-bill(euros=10)" in text_of(paused)
        assert f"cloche sessions approve {session}" in text_of(paused)
        wire.process.kill()
    shop.sessions("approve", session)
    with shop.open() as wire:
        second = wire.call("resume", session=session)["structuredContent"]
        assert second["pending"]["arguments"] == {"euros": 20}
    shop.sessions("deny", session)
    with shop.open() as wire:
        last = wire.call("resume", session=session)["structuredContent"]
        assert last["value"] == ["pay-bill done", "refused"]
        assert wire.value("euros", session=session) == 20
        assert "nothing to resume" in text_of(wire.call("resume", session=session))
    assert shop.paid() == [10]


def test_a_model_cannot_approve(shop):
    with shop.open() as wire:
        session = wire.run(CODE)["session"]
        assert wire.call("resume", session=session)["structuredContent"]["status"] == "paused"
        assert wire.call("resume", session=session, approve="true")["isError"]
        assert "paused" in text_of(wire.call("run_code", code="1", session=session))
        resume = {"name": "resume", "arguments": {"session": session}}
        unasked = wire.request("tools/call", **resume, inputResponses={"approval": YES})
        assert unasked["result"]["structuredContent"]["status"] == "paused"
    assert shop.paid() == []


def test_other_stored_sessions_are_out_of_reach_and_left_alone(shop):
    cloche("run", "--session", "mine", "--state-dir", shop.state, "-c", "secret = 1")
    with shop.open() as wire:
        assert "there is no session" in text_of(
            wire.call("run_code", code="secret", session="mine")
        )
        assert wire.call("run_code", code="1", session="mcp-" + "0" * 32)["isError"]
    assert shop.stored() == {"mine"}


def test_a_mount_that_holds_the_store_is_refused(shop, tmp_path):
    flags = ["--approve", "*", "--state-dir", shop.state, "--mount", f"{tmp_path}:/data:rw"]
    process = cloche("mcp", *flags)
    assert process.returncode == 125
    assert b"--state-dir outside it" in process.stderr


@pytest.mark.parametrize("no", [{"action": "decline"}, {**YES, "content": {"approve": False}}])
def test_a_legacy_client_asks_its_user(shop, no):
    with shop.open(era=LEGACY, capabilities=FORMS) as wire:
        running = wire.begin("tools/call", **CALL)
        for euros, answer in [(10, no), (20, YES)]:
            question = wire.wait_for(method="elicitation/create")
            assert f"shop.pay-bill(euros={euros})" in question["params"]["message"]
            wire.send({"id": question["id"], "result": answer})
        result = wire.wait_for(id=running)["result"]["structuredContent"]
    assert (result["stdout"], result["value"]) == ("start\n", ["refused", "pay-bill done"])
    assert shop.paid() == [20]
    history = map(json.loads, shop.sessions("log", result["session"], "--json").splitlines())
    answers = [(each["approved"], each["by"]) for each in history if each["kind"] == "approval"]
    assert answers == [(False, "the MCP client"), (True, "the MCP client")]


@pytest.mark.parametrize(
    "reply", [{"result": {"action": "cancel"}}, {"error": {"code": -32603, "message": "no screen"}}]
)
def test_a_form_without_an_answer_leaves_the_call_paused(shop, reply):
    with shop.open(era=LEGACY, capabilities=FORMS) as wire:
        running = wire.begin("tools/call", **CALL)
        wire.send({"id": wire.wait_for(method="elicitation/create")["id"], **reply})
        assert wire.wait_for(id=running)["result"]["structuredContent"]["status"] == "paused"
    assert shop.paid() == []


def retry(wire, state, answer):
    return wire.request(
        "tools/call", **CALL, requestState=state, inputResponses={"approval": answer}
    )


def test_a_modern_clients_state_is_used_once_and_outlasts_a_restart(shop):
    with shop.open(capabilities=FORMS) as wire:
        first = wire.request("tools/call", **CALL)["result"]
        assert first["resultType"] == "input_required"
        state = first["requestState"]
        for altered in (state[:-1], state.split(":")[0], 5):
            assert retry(wire, altered, YES)["error"]["code"] == -32602
        dismissed = retry(wire, state, {"action": "cancel"})["result"]["structuredContent"]
        assert (dismissed["status"], dismissed["stdout"]) == ("paused", "start\n")
        assert shop.paid() == []
        second = retry(wire, state, YES)["result"]
        assert "euros=20" in second["inputRequests"]["approval"]["params"]["message"]
        assert retry(wire, state, YES)["error"]["code"] == -32602
    with shop.open(capabilities=FORMS) as wire:
        last = retry(wire, second["requestState"], {"action": "decline"})["result"]
    assert last["structuredContent"]["value"] == ["pay-bill done", "refused"]
    assert shop.paid() == [10]


def test_a_long_argument_hides_no_other(shop):
    with shop.open(capabilities=FORMS) as wire:
        result = wire.call(
            "run_code", code="await shop.pay_bill(a='x' * 99999, euros=9, z='y' * 99999)"
        )
    message = result["inputRequests"]["approval"]["params"]["message"]
    assert "euros=9" in message
    assert len(message) < 5000


def form_of(wire, arguments):
    result = wire.call("run_code", code=f"await shop.pay_bill({arguments})")
    return result["inputRequests"]["approval"]["params"], result["requestState"]


@pytest.mark.parametrize(
    ("more", "whole"),
    [
        ("memo='x' * 1900", True),
        ("memo='x' * 2100", False),
        ("**{'k' * 300: 1}", False),
        ("**{f'k{n}': n for n in range(70)}", False),
    ],
)
def test_a_form_that_is_cut_needs_a_yes_of_its_own(shop, more, whole):
    with shop.open(capabilities=FORMS) as wire:
        form, state = form_of(wire, f"euros=1, {more}")
        assert form["requestedSchema"]["properties"]["approve"]["default"] is whole
        assert ("cloche sessions show" in form["message"]) is not whole
        retry(wire, state, {"action": "accept", "content": {}})
        retry(wire, form_of(wire, f"euros=2, {more}")[1], YES)
    assert shop.paid() == ([1, 2] if whole else [2])


def test_what_is_shown_is_exact_and_plain(shop):
    arguments = r"euros=float('inf'), to='ac\u202e21\n\x1b', **{'a\u200b=1, b': b'x'}"
    shown = r"""pay-bill(euros=Infinity, to="ac\u202e21\n\u001b", "a\u200b=1, b"=b"x")"""
    with shop.open(capabilities=FORMS) as wire:
        form, state = form_of(wire, arguments)
        assert form["message"].endswith(shown)
        paused = retry(wire, state, {"action": "cancel"})["result"]
        assert shown in text_of(paused)
        assert paused["structuredContent"]["pending"]["arguments"]["euros"] == "Infinity"
        # The server would get null, which is not what the person agreed to.
        assert "JSON cannot carry" in text_of(retry(wire, state, YES)["result"])
    assert shop.paid() == []


def test_the_command_in_the_advice_is_for_that_call_alone(shop):
    with shop.open() as wire:
        paused = wire.call("run_code", code=CODE)
        command = shlex.split(re.search("`cloche (.*?)`", text_of(paused))[1])
        assert command[-2:] == ["--call", paused["structuredContent"]["pending"]["id"]]
        session = paused["structuredContent"]["session"]
        assert cloche(*command).returncode == 0
        wire.call("resume", session=session)
        assert cloche(*command).returncode == 125
        assert wire.call("resume", session=session)["structuredContent"]["status"] == "paused"
    assert shop.paid() == [10]


def test_a_yes_in_a_stale_form_approves_no_later_call(shop):
    with shop.open(era=LEGACY, capabilities=FORMS) as wire:
        running = wire.begin("tools/call", **CALL)
        first = wire.wait_for(method="elicitation/create")
        (session,) = shop.stored()
        shop.sessions("deny", session)
        with shop.open() as other:
            other.call("resume", session=session)
        wire.send({"id": first["id"], "result": YES})
        second = wire.wait_for(method="elicitation/create")
        assert "euros=20" in second["params"]["message"]
        wire.send({"id": second["id"], "result": {"action": "decline"}})
        wire.wait_for(id=running)
    assert shop.paid() == []


def test_only_paused_sessions_stay_in_the_store(shop):
    with shop.open("--max-sessions", "1") as wire:
        paused = wire.run(CODE)["session"]
        wire.run("1")
        latest = wire.run("2")["session"]
        assert shop.stored() == {paused, latest}
        assert wire.call("resume", session=paused)["structuredContent"]["status"] == "paused"
    assert shop.stored() == {paused}


def test_what_a_killed_server_left_expires(shop):
    with shop.open() as wire:
        paused, idle = wire.run(CODE)["session"], wire.run("1")["session"]
        wire.process.kill()
    for days, left in [(0, {paused, idle}), (2, {paused}), (30, set())]:
        with (
            contextlib.closing(sqlite3.connect(shop.state / "sessions" / "store.db")) as store,
            store,
        ):
            store.execute("UPDATE sessions SET updated = updated - ?", [days * 86400])
        with shop.open() as wire:
            wire.description()
        assert shop.stored() == left
