"""A session's history: what it holds, what it must not, and its bounds."""

import asyncio
import datetime
import getpass
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import cloche
import pytest
from support import loopback
from support.cli import ROOT
from support.cli import cloche as command


class Hello(loopback.Replier):
    def do_GET(self):
        self.reply(b"hello")


def add(a: int, b: int) -> int:
    return a + b


def broken() -> None:
    raise ValueError("no luck")


PAY = cloche.Tool(lambda amount: f"paid {amount}", name="pay", approval=True)
FETCH = "import urllib.request as web\nweb.urlopen({!r}).read()"


def log(state, name, *flags):
    done = command("sessions", "log", name, "--json", "--state-dir", state, *flags)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def on_disk(state):
    return b"".join(file.read_bytes() for file in (state / "histories").iterdir())


def fields(entries, *keys):
    return [tuple(entry.get(key) for key in keys) for entry in entries]


@pytest.mark.parametrize("tier", ["wasm", "jail"])
def test_it_has_cells_tools_requests_and_files(tmp_path, tier):
    with (
        loopback.serving(Hello) as web,
        cloche.Session(
            name="s", state_dir=tmp_path, tier=tier, tools=[add, broken], allow_hosts=[web.host]
        ) as session,
    ):
        assert session.history() == []
        code = "print('é'); open('a.csv', 'w').write('1,2'); add(x, b=2)"
        session.run(code, inputs={"x": 1})
        session.run("broken()")
        assert session.run(FETCH.format(f"{web.url}/a?token=private")).value == b"hello"
        assert session.run(FETCH.format("http://127.0.0.1:1/b")).status == "error"
        entries = session.history()
    assert entries == log(tmp_path, "s")
    cell, call, failing, failed, _, fetched, _, refused = entries
    assert fields([cell], "kind", "code", "inputs", "status", "stdout", "text") == [
        ("cell", code, {"x": 1}, "ok", "é\n", "3")
    ]
    assert fields(cell["files"], "path", "change", "size") == [("a.csv", "created", 3)]
    assert fields([call], "kind", "tool", "arguments", "result", "within") == [
        ("tool", "add", {"a": 1, "b": 2}, 3, cell["number"])
    ]
    assert failing["error"]["name"] == "ToolError"
    assert failed["status"] == "error" and "no luck" in failed["error"]["message"]
    assert fields([fetched], "method", "url", "status", "status_code") == [
        ("GET", f"{web.url}/a", *(("ok", 200) if tier == "wasm" else ("sent", None)))
    ]
    assert (refused["url"], refused["error"]["name"]) == ("http://127.0.0.1:1/b", "Denied")
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(cell["time"])
    assert datetime.timedelta(0) <= age < datetime.timedelta(minutes=10)


def test_it_has_commands_and_processes(tmp_path):
    with cloche.Session(name="s", state_dir=tmp_path, tier="jail") as session:
        session.exec(["echo", "it's here"])
        session.exec("echo quiet >&2; exit 3")
        session.spawn("echo beside; exit 4").wait()
        session.shell("echo shell")
        assert fields(session.history(), "kind", "code", "stdout", "stderr", "exit_code") == [
            ("command", "echo 'it'\\''s here'", "it's here\n", "", 0),
            ("command", "echo quiet >&2; exit 3", "", "quiet\n", 3),
            ("process", "echo beside; exit 4", "beside\n", "", 4),
            ("cell", "echo shell", "shell\n", "", 0),
        ]


def test_it_names_who_answered_and_why(tmp_path):
    user = getpass.getuser()
    with cloche.Session(name="s", state_dir=tmp_path, tools=[PAY]) as session:
        first = session.run("pay(1), pay(2), pay(3)").pending
        assert session.resume().status == "paused"
        session.resume(True, by="Ada", reason="small")
        flags = ["--state-dir", tmp_path, "--by", "Bob", "--reason", "fine"]
        assert command("sessions", "approve", "s", *flags).returncode == 0
        assert session.history()[-1]["by"] == f"Bob ({user})"
        session.resume()
        session.resume(False, reason="enough")
        entries = session.history()
    answers = [entry for entry in entries if entry["kind"] == "approval"]
    assert fields(answers, "approved", "by", "through", "reason", "tool", "arguments") == [
        (True, "Ada", "resume", "small", "pay", {"amount": 1}),
        (True, f"Bob ({user})", "cloche sessions", "fine", "pay", {"amount": 2}),
        (False, user, "resume", "enough", "pay", {"amount": 3}),
    ]
    assert answers[0]["call"] == entries[0]["pending"]["id"] == first.id
    assert fields(entries[:4], "kind", "status") == [
        ("cell", "paused"),
        ("approval", None),
        ("resume", "paused"),
        ("tool", "ok"),
    ]


def test_an_answer_to_all_is_recorded_for_each(tmp_path):
    options = {"name": "s", "state_dir": tmp_path, "language": "javascript", "tools": [PAY]}
    with cloche.Session(**options) as session:
        session.run("await Promise.all([pay(1), pay(2)])")
        assert session.resume(True, all=True).value == ["paid 1", "paid 2"]
        answers = [entry for entry in session.history() if entry["kind"] == "approval"]
    assert fields(answers, "approved", "arguments") == [(True, {"amount": n}) for n in (1, 2)]


def test_values_that_json_lacks_have_their_exact_text(tmp_path):
    with cloche.Session(name="s", state_dir=tmp_path, tools={"echo": lambda x: x}) as session:
        session.run("echo([float('inf'), b'\\x00'])\necho(2**80)")
        _, odd, large = session.history()
    assert odd["arguments_text"] == '{"x":[Infinity,b"\\x00"]}'
    assert odd["result"] == [None, "AA=="]
    assert large["result"] == 2**80 and "result_text" not in large


def test_it_holds_no_secret_even_where_it_is_cut(tmp_path):
    secret = 'Zq9 "very"/secret'
    tools = {"leak": lambda *_: {secret: [secret, secret.encode()]}, "pin": lambda: 86753091}
    secrets = {
        "TOKEN": cloche.Secret(secret, ["127.0.0.1:1"]),
        "PIN": cloche.Secret("86753091", ["127.0.0.1:1"]),
    }
    options = {"tools": tools, "secrets": secrets, "history_size": "64K"}
    with cloche.Session(name="s", state_dir=tmp_path, **options) as session:
        placeholder = session.run("import os; os.environ['TOKEN']").value
        session.run(f"print({quote(secret, safe='')!r}, s); leak(s); pin()", inputs={"s": secret})
        assert session.history()[1]["stdout"] == f"{placeholder} {placeholder}\n"
        session.run("raise ValueError(s * 1000)")
        for shift in range(0, 18, 3):
            session.run(f"print('.' * {shift} + s * 1000)")
    stored = on_disk(tmp_path)
    assert not [part for part in (b"Zq9", b"very", b"/secret", b"86753091") if part in stored]


def test_each_entry_and_the_whole_are_bounded(tmp_path):
    tools = {"big": lambda *_: "r" * 2_000_000}
    with cloche.Session(name="s", state_dir=tmp_path, history_size="64K", tools=tools) as session:
        session.run("print('a' + '\\x01' * 500_000 + 'z'); big(list(range(10**5))); None")
        cell, call = session.history()
        assert cell["truncated"] and cell["stdout"][0] + cell["stdout"][-2] == "az"
        assert call["truncated"] and call["result"] is None
        for number in range(40):
            session.run(f"print('x' * 900); {number} # {'x' * 900}")
            assert len(on_disk(tmp_path)) <= 64 << 10
        texts = [entry["text"] for entry in session.history() if entry["kind"] == "cell"]
    assert 20 <= len(texts) < 40 and texts == [str(number) for number in range(40 - len(texts), 40)]


def test_what_is_over_its_retention_leaves_the_disk(tmp_path):
    for name in ("read", "unread"):
        cloche.run(f"'old {name}'", name=name, state_dir=tmp_path, history_retention=1)
    deadline = time.monotonic() + 60
    while log(tmp_path, "read"):
        assert time.monotonic() < deadline
    assert b"old read" not in on_disk(tmp_path)
    while b"old unread" in on_disk(tmp_path):
        assert time.monotonic() < deadline
        cloche.run("'new'", name="other", state_dir=tmp_path, history_retention=1)


def test_it_can_be_turned_off_and_needs_a_name(tmp_path):
    with cloche.Session(name="s", state_dir=tmp_path, history_size=0) as session:
        session.run("'private'")
        assert session.history() == log(tmp_path, "s") == []
    assert b"private" not in on_disk(tmp_path)
    with cloche.Session() as session, pytest.raises(cloche.Error, match="has no history"):
        session.history()
    for wrong in ({"history_size": 100}, {"history_retention": 0}):
        with pytest.raises(cloche.Error, match=next(iter(wrong))):
            cloche.Session(name="s", state_dir=tmp_path, **wrong)


def test_it_outlasts_a_killed_host_and_a_torn_record(tmp_path):
    program = f"""
import cloche, os
tools = {{"die": lambda why: os.kill(os.getpid(), 9)}}
cloche.Session(name="s", state_dir={str(tmp_path)!r}, tools=tools).run("die('now')")
"""
    env = {**os.environ, "PYTHONPATH": str(ROOT / "build/python")}
    assert subprocess.run([sys.executable, "-c", program], env=env).returncode == -signal.SIGKILL
    (file,) = (tmp_path / "histories").glob("?" * 64)
    with file.open("ab") as torn:
        torn.write(b'\n3 99999999999999 {"kind":"ce')
    assert fields(log(tmp_path, "s"), "kind", "status", "arguments") == [
        ("cell", "unfinished", None),
        ("tool", "unfinished", {"why": "now"}),
    ]
    assert cloche.run("1", name="s", state_dir=tmp_path).value == 1
    assert fields(log(tmp_path, "s")[2:], "kind", "status") == [("resume", "error"), ("cell", "ok")]


def test_one_that_cannot_be_written_stops_no_call_and_shows_a_gap(tmp_path):
    with cloche.Session(name="s", state_dir=tmp_path) as session:
        session.run("1")
        (file,) = (tmp_path / "histories").glob("?" * 64)
        file.rename(tmp_path / "aside")
        file.mkdir()
        assert session.run("2").value == 2
        file.rmdir()
        (tmp_path / "aside").rename(file)
        session.run("3")
        kept = fields(session.history(), "kind", "text", "records")
    assert kept == [("cell", "1", None), ("gap", None, 2), ("cell", "3", None)]


def test_handles_of_one_name_share_it(tmp_path):
    def work(which):
        with cloche.Session(name="s", state_dir=tmp_path) as session:
            for step in range(5):
                session.run(f"'{which}{step}'")

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, "ab"))
    entries = log(tmp_path, "s")
    assert sorted(entry["code"] for entry in entries) == [
        f"'{which}{step}'" for which in "ab" for step in range(5)
    ]
    assert all(entry["text"] == entry["code"] for entry in entries)


def test_the_command_line_streams_shows_and_removes_it(tmp_path):
    state = ["--state-dir", tmp_path]
    code = "print('\\x1b[2Jone\\n2030-01-01T00:00:00.000Z  approval')"
    assert command("run", "--session", "s", *state, "-c", code).returncode == 0
    heading, *rest = command("sessions", "log", "s", *state).stdout.decode().splitlines()
    assert heading.split()[1:3] == ["cell", "ok"]
    assert rest == [f"  > {code}", "  | \\x1b[2Jone", "  | 2030-01-01T00:00:00.000Z  approval"]
    assert command("sessions", "remove", "s", *state).returncode == 0
    gone = command("sessions", "log", "s", *state)
    assert gone.returncode == 125 and b"no session" in gone.stderr
    assert on_disk(tmp_path) == b""


def test_an_async_session_reads_it_while_a_cell_runs(tmp_path):
    async def main():
        async def look() -> str:
            waiting.set()
            await seen.wait()
            return "done"

        waiting, seen = asyncio.Event(), asyncio.Event()
        async with cloche.AsyncSession(name="s", state_dir=tmp_path, tools=[look]) as session:
            cell = asyncio.create_task(session.run("await look()"))
            await waiting.wait()
            during = await session.history()
            seen.set()
            await cell
            return during, await session.history()

    during, after = asyncio.run(main())
    assert fields(during, "status") == [("unfinished",)] * 2
    assert fields(after, "status", "result") == [("ok", None), ("ok", "done")]
