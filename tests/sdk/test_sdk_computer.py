"""Commands, processes, ports and trees in the Python SDK, here and on a server."""

import asyncio
import os
import signal
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import cloche
import pytest
from support import remote
from support.computers import ODD_NAMES, in_a_cell, listing, make_tree, said, until_output
from support.serve import serving

FETCH = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
ECHO = """
import socket
server = socket.create_server(("127.0.0.1", 7000))
while True:
    with server.accept()[0] as client:
        data = client.makefile("rb").read()
        if data:
            client.sendall(data[::-1])
"""


@pytest.fixture(scope="module")
def server(private_state_folder):
    with serving("--timeout", "5m") as running:
        yield running


@pytest.fixture(params=["here", "on a server"])
def place(request, server):
    return remote.keywords(server) if request.param == "on a server" else {}


@pytest.fixture
def session(place):
    with cloche.Session(tier="jail", **place) as opened:
        yield opened


@pytest.fixture(params=["jail", "wasm"])
def files(request, place):
    with cloche.Session(tier=request.param, **place) as opened:
        yield opened.files


def test_exec(session):
    session.files.mkdir("repo")
    done = session.exec(
        ["sh", "-c", 'pwd; echo "$CI" >&2; cat; exit 3'], cwd="repo", env={"CI": "1"}, stdin=b"in"
    )
    assert (done.status, done.exit_code, done.stdout, done.stderr) == (
        "error",
        3,
        "/work/repo\nin",
        "1\n",
    )
    assert (done.state, done.lost, done.tier) == ("kept", [], "jail")
    assert said(session.exec("echo {a,b} | tr a x; cat")) == "x b\n"
    assert said(session.exec(["printf", "%s", "$HOME *"])) == "$HOME *"
    assert said(session.exec(["wc", "-c"], stdin=bytes(3_000_000))) == "3000000\n"
    assert said(session.exec(["true"], stdin=bytes(3_000_000))) == ""
    assert said(session.exec("setsid sh -c 'sleep 0.1; echo late'")) == "late\n"
    assert session.exec("setsid sh -c 'sleep 0.1; exit 3'; exit $?").exit_code == 3
    assert session.exec("kill -TERM $$").exit_code == 128 + signal.SIGTERM
    assert session.exec(["python", "-c", "sum(range(10**6))"]).usage.cpu_ms > 0

    heard = []
    session.exec("echo a; echo b >&2", on_output=lambda *piece: heard.append(piece))
    assert sorted(heard) == [("stderr", "b\n"), ("stdout", "a\n")]
    flood = session.exec("seq 1000000")
    assert (
        flood.truncated and flood.stdout.startswith("1\n") and flood.stdout.endswith("\n1000000\n")
    )


def test_a_command_that_cannot_start(session):
    absent = session.exec(["no-such-program"])
    assert (absent.status, absent.exit_code) == ("error", 127)
    assert "no-such-program" in absent.stderr
    assert "'/work/absent'" in session.exec(["true"], cwd="absent").error.message
    for wrong in ([], None, b"ls", [1], ["a\0"]):
        with pytest.raises(cloche.Error):
            session.exec(wrong)
    with pytest.raises(cloche.Error, match="no-such-program"):
        session.spawn(["no-such-program"])


def test_spawn(session):
    with session.spawn("read line; echo got $line; echo late >&2; cat; exit 4") as process:
        assert process.running and process.read(0) == ""
        assert process.wait(0.05).status == "timeout"
        process.write("one\n")
        until_output(process, "late")
        process.write(b"two")
        process.close_stdin()
        done = process.wait()
        assert (done.exit_code, done.stdout, done.stderr) == (4, "got one\ntwo", "late\n")
        assert sorted(process.output()) == sorted("got one\nlate\ntwo")
        assert not process.running
    assert "".join(session.spawn("echo a; sleep 0.1; echo b")) == "a\nb\n"
    # Nobody reads it, and it ends all the same.
    assert session.spawn("head -c 30M /dev/zero").wait(200).truncated

    family = session.spawn("setsid sleep 601 & sleep 602 & echo up $$; wait")
    until_output(family, f"up {family.pid}")
    family.kill()
    assert family.wait().exit_code == 128 + signal.SIGKILL
    family.kill()
    assert "sleep" not in said(
        session.exec("while grep -qs '60[12]' /proc/*/cmdline; do :; done; cat /proc/*/comm")
    )


def test_a_terminal(session):
    with session.spawn(["bash", "--norc"], terminal=True, rows=30, columns=100) as shell:
        shell.write("stty size; echo $((6 * 7))\n")
        until_output(shell, "42")
        assert "30 100" in shell.output()
        # An interactive bash catches SIGHUP, and loses one that comes just before its `exec`.
        shell.write("exec sh -c 'echo $((7 * 7)); exec sleep 600'\n")
        until_output(shell, "49")
        shell.kill(signal.SIGHUP)
        assert shell.wait().exit_code == 128 + signal.SIGHUP


def test_ports(session):
    with pytest.raises(TimeoutError, match="port 8000"):
        session.ports.wait(8000, timeout=0.05)
    session.files.write("index.html", "hello")
    session.spawn("python -m http.server 8000")
    session.spawn(["python", "-c", ECHO])
    session.ports.wait(8000, timeout=120)
    with session.ports.forward(8000) as port:
        assert port.url == f"http://127.0.0.1:{port.port}"
        with FETCH(port.url) as page:
            assert page.read() == b"hello"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((port.host, port.port))

    session.ports.wait(7000, timeout=120)
    port = session.ports.forward(7000)
    data = os.urandom(2_000_000)
    with (
        socket.create_connection((port.host, port.port)) as client,
        client.makefile("rb") as answer,
    ):
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert answer.read() == data[::-1]
    session.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((port.host, port.port))


def test_nothing_waits_for_a_cell_or_for_another_command(session, tmp_path):
    with in_a_cell(session) as cell, ThreadPoolExecutor() as pool:
        waiter = pool.submit(
            session.exec, "until test -e go; do sleep 0.02; done; cat go", timeout=280
        )
        session.files.upload(make_tree(tmp_path / "tree"), "tree")
        assert said(session.exec("tree/run.sh")) == "ran\n"
        session.files.write("go", "now")
        assert said(waiter.result()) == "now"
        assert session.files.stat("go").size == 3
        assert not cell.done()
    assert cell.result().status == "interrupted"


def test_a_cell_whose_output_is_not_taken_holds_up_nothing_else(session):
    heard, go_on = Event(), Event()

    def dawdle(*_):
        heard.set()
        go_on.wait(280)

    with ThreadPoolExecutor() as pool:
        cell = pool.submit(session.shell, "head -c 20M /dev/zero", on_output=dawdle, timeout=280)
        assert heard.wait(120)
        try:
            for _ in range(20):
                assert len(said(session.exec("head -c 500000 /dev/zero"))) == 500_000
        finally:
            go_on.set()
        assert cell.result().status == "ok"


def test_an_interrupt_reaches_commands_only_when_no_cell_runs(session):
    started = Event()
    with ThreadPoolExecutor() as pool:
        command = pool.submit(
            session.exec, "echo up; sleep 600", on_output=lambda *_: started.set(), timeout=280
        )
        assert started.wait(120)
        with in_a_cell(session):
            pass
        assert not command.done()
        session.interrupt()
        assert (command.result().status, command.result().exit_code) == ("interrupted", 130)


def test_a_tool_may_use_the_computer(place):
    def build() -> str:
        session.files.write("made", "it")
        return session.exec("cat made").stdout

    with cloche.Session(tier="jail", tools=[build], **place) as session:
        assert session.run("build()").value == "it"


def test_stat_mkdir_and_move(files):
    files.mkdir("a/b")
    files.mkdir("a/b")
    files.write("a/b/c.txt", "abc")
    files.move("a", "x/y")
    status = files.stat("x/y/b/c.txt")
    assert (status.type, status.size, status.mode & 0o700, status.target) == (
        "file",
        3,
        0o600,
        None,
    )
    assert status.modified > 1.7e9
    assert files.stat("x").type == "directory"
    with pytest.raises(FileNotFoundError, match="'a'"):
        files.stat("a")
    with pytest.raises(FileExistsError):
        files.mkdir("x/y/b/c.txt")
    with pytest.raises(FileNotFoundError):
        files.move("a", "b")


def test_a_tree_comes_back_as_it_went(files, tmp_path):
    tree = make_tree(tmp_path / "tree")
    files.upload(tree, "repo")
    assert {os.fsencode(entry.name) for entry in files.list("repo/sub")} == {*ODD_NAMES, b"empty"}
    assert files.read(b"repo/sub/\xff\xfe") == b"\xff\xfe"
    assert files.stat("repo/link").target == "sub/plain"
    files.download("repo", tmp_path / "new/out")
    assert listing(tmp_path / "new/out") == listing(tree)
    # Again, over what is there.
    files.download("repo", tmp_path / "new/out")
    assert listing(tmp_path / "new/out") == listing(tree)


def test_single_files_cross(files, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    files.upload(tmp_path / "a.txt")
    files.upload(tmp_path / "a.txt", "deep/b.txt")
    files.upload(tmp_path / "a.txt", "folder/")
    assert [files.read(path) for path in ("a.txt", "deep/b.txt", "folder/a.txt")] == [b"a"] * 3
    files.download("deep/b.txt", tmp_path)
    files.download("deep/b.txt", tmp_path / "more/c.txt")
    assert (tmp_path / "b.txt").read_text() == (tmp_path / "more/c.txt").read_text() == "a"
    with pytest.raises(FileNotFoundError, match="absent"):
        files.upload(tmp_path / "absent", "x")
    with pytest.raises(FileNotFoundError, match="absent"):
        files.download("absent", tmp_path / "x")
    assert not (tmp_path / "x").exists()


def test_a_download_writes_nothing_outside_its_target(session, tmp_path):
    outside, target = tmp_path / "outside", tmp_path / "target"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    before = listing(outside)
    said(
        session.exec(
            f"mkdir t; ln -s {outside} t/folder; ln -s {outside}/kept t/file;"
            " touch t/hard t/sticky; chmod 1755 t/sticky"
        )
    )
    session.files.download("t", target)
    assert (target / "sticky").stat().st_mode & 0o7777 == 0o755
    with pytest.raises(cloche.FileError, match="is a link"):
        session.files.download("t", target / "folder")
    (target / "hard").unlink()
    (target / "hard").hardlink_to(outside / "kept")
    said(
        session.exec(
            "rm t/*; mkdir t/folder; for f in folder/kept file hard; do echo new > t/$f; done"
        )
    )
    session.files.download("t", target)
    assert [(target / name).read_text() for name in ("folder/kept", "file", "hard")] == [
        "new\n"
    ] * 3
    assert listing(outside) == before


def test_an_upload_beyond_the_disk_keeps_the_old_file(place, tmp_path):
    (tmp_path / "data").write_bytes(b"x" * (9 << 20))
    with cloche.Session(tier="jail", language="bash", disk="8M", **place) as session:
        session.files.write("data", "old")
        with pytest.raises(cloche.FileError, match="No space left"):
            session.files.upload(tmp_path / "data")
        assert [(entry.name, entry.size) for entry in session.files.list()] == [("data", 3)]


def test_the_wasm_tier_names_one_that_can(place):
    with cloche.Session(tier="wasm", **place) as session:
        for attempt in (
            session.exec,
            session.spawn,
            lambda _: session.ports.wait(80),
            lambda _: session.ports.forward(80),
        ):
            with pytest.raises(cloche.Error, match="use the jail, gvisor or vm tier"):
                attempt("true")


def test_a_remote_client_cannot_name_the_servers_files_or_ports(server, tmp_path):
    with remote.Client(server) as client:
        number = client.call("open", options={"language": "bash"})["session"]
        for method, params in [
            ("files.upload", {"host_path": "/etc/passwd", "path": "a"}),
            ("files.download", {"host_path": str(tmp_path), "path": "."}),
            ("ports.forward", {"port": 80}),
        ]:
            assert (
                "not for a remote client"
                in client.ask(method, session=number, **params)["error"]["message"]
            )


def test_async(place, tmp_path):
    async def main():
        async with cloche.AsyncSession(tier="jail", **place) as session:
            # A cell finds the files that were asked for before it.
            _, cell = await asyncio.gather(
                session.files.write("a", "hello"), session.run("open('a').read()")
            )
            assert cell.value == "hello"
            started = asyncio.Event()
            sleeper = asyncio.create_task(session.run("import time; time.sleep(600)", timeout=280))
            hung = asyncio.create_task(
                session.exec("echo up; sleep 603", on_output=lambda *_: started.set(), timeout=280)
            )
            await started.wait()
            hung.cancel()
            with pytest.raises(asyncio.CancelledError):
                await hung
            assert (await session.exec("grep -ls '60[3]' /proc/*/cmdline")).stdout == ""

            async with await session.spawn("python -m http.server 8000") as server:
                await session.ports.wait(8000, timeout=120)
                async with session.ports.forward(8000) as port:
                    page = await asyncio.to_thread(lambda: FETCH(f"{port.url}/a").read())
                assert page == b"hello" and await server.is_running()
            assert [text async for text in await session.spawn("echo a")] == ["a\n"]
            await session.files.mkdir("d")
            await session.files.move("a", "d/a")
            await session.files.download("d", tmp_path)
            assert (await session.files.stat("d/a")).size == (tmp_path / "a").stat().st_size == 5
            assert not sleeper.done()
            session.interrupt()
            assert (await sleeper).status == "interrupted"

    asyncio.run(main())
