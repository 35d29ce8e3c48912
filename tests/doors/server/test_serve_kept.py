"""Sessions that outlast their connections and the server."""

import asyncio
import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cloche
import pytest
from doors.server.calls import metrics
from support import cli
from support.leaks import eventually
from support.remote import keywords
from support.serve import serving

WASM = {"tier": "wasm"}


class Restarting:
    """A server that comes back on the same port, with the same state folder."""

    def __init__(self, folder):
        self.folder, self.held, self.port = folder, contextlib.ExitStack(), 0
        self.start()

    def start(self, *flags):
        flags = "--state-dir", self.folder, "--drain", "0s", *flags
        self.server = self.held.enter_context(serving(*flags, port=self.port))
        self.port, self.where = self.server.port, keywords(self.server)

    def restart(self, how, *flags):
        self.server.process.send_signal(how)
        assert self.server.process.wait(120) == (0 if how == signal.SIGTERM else -how)
        self.held.close()
        self.start(*flags)


@pytest.fixture
def host(tmp_path):
    running = Restarting(tmp_path)
    with running.held:
        yield running


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


@pytest.fixture(params=["here", "on a server"])
def where(request, server, tmp_path):
    return {"state_dir": tmp_path} if request.param == "here" else keywords(server)


@contextlib.contextmanager
def relay_to(server):
    """Yields the keywords for a way to the server, and a function that cuts its connections."""
    sockets = []

    def carry(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", server.port))
                sockets.extend(pair)
                for ends in pair, pair[::-1]:
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    def cut(*_):
        for each in [sockets.pop() for _ in range(len(sockets))]:
            with each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        accepting = threading.Thread(target=accept)
        accepting.start()
        try:
            yield keywords(server) | {"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}, cut
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            accepting.join()
            cut()


@pytest.mark.parametrize("tier", ["wasm", "jail"])
def test_a_detached_session_is_found_by_its_id(where, tier):
    session = cloche.Session(tier=tier, **where)
    session.run("x = 41; open('f', 'w').write('kept')")
    assert session.detach() == session.id
    with pytest.raises(cloche.Error, match="closed"):
        session.run("x")
    with cloche.Session.connect(session.id, tools={"one": lambda: 1}, **where) as again:
        assert (again.id, again.files.read("f")) == (session.id, b"kept")
        assert again.run("x + one()").value == 42
        again.close(remove=True)
    with pytest.raises(cloche.Error, match="there is no session"):
        cloche.Session.connect(session.id, **where)


def test_a_name_is_given_at_the_start_or_later_and_only_once(where):
    with cloche.Session(name="first", language="javascript", **WASM, **where) as session:
        session.run("var x = 1")
        with session.fork() as twin:
            assert twin.id != session.id
            with pytest.raises(cloche.Error, match="already is a session 'first'"):
                twin.keep("first")
            twin.run("x += 1")
            twin.detach("second")
        with pytest.raises(cloche.Error, match="(kept|stored) already"):
            session.keep("third")
        with pytest.raises(cloche.Error, match="already is a session"):
            cloche.Session.restore(session.snapshot(), name="second", **where)
        cloche.Session.restore(session.snapshot(), name="third", **where).close()
    for name, value in {"first": 1, "second": 2, "third": 1}.items():
        with cloche.Session(name=name, **where) as session:
            assert session.run("[x][0]").value == value
    with pytest.raises(cloche.Error, match="cannot name a session"):
        cloche.Session(name="a\nb", **where)


def test_async_sessions_are_kept_too(where):
    async def use():
        async with cloche.AsyncSession(keep=True, **WASM, **where) as session:
            await session.run("x = 1")
            await session.detach()
        async with await cloche.AsyncSession.connect(session.id, **where) as again:
            return (await again.run("x")).value

    assert asyncio.run(use()) == 1


def test_a_detached_jail_keeps_its_processes(server):
    session = cloche.Session(**keywords(server))
    process = session.spawn("sleep 1000")
    with cloche.Session.connect(session.detach(), **keywords(server)) as again:
        assert again.exec(["kill", "-0", str(process.pid)]).exit_code == 0


def test_closing_ends_a_session_that_has_no_name_and_an_exit_does_not(server):
    code = f"import cloche; s = cloche.Session(keep=True, **{keywords(server) | WASM}); print(s.id)"
    kept = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    cloche.Session.connect(kept, **keywords(server)).close()
    with pytest.raises(cloche.Error, match="there is no session"):
        cloche.Session.connect(kept, **keywords(server))


def test_two_clients_share_a_session(server):
    with cloche.Session(**WASM, **keywords(server)) as first:
        second = cloche.Session.connect(first.id, **keywords(server))
        second.run("x = 1")
        del second
        assert first.run("x").value == 1

    def count(_):
        with cloche.Session(name="counter", **WASM, **keywords(server)) as session:
            return session.run("n = globals().get('n', 0) + 1; n").value

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(count, range(12))) == list(range(1, 13))
    with cloche.Session(name="counter", **keywords(server)):
        with pytest.raises(cloche.Error, match="in use with other options"):
            cloche.Session(name="counter", memory="100M", **keywords(server))


def test_a_cell_whose_connection_is_cut_runs_once_and_gives_its_result(server):
    with relay_to(server) as (relayed, cut):
        with cloche.Session(keep=True, **WASM, **relayed) as session:
            session.run("import time; n = 0")
            code = "n += 1; print(n, flush=True); time.sleep(0.5); n"
            result = session.run(code, on_output=cut)
            assert (result.status, result.value, result.stdout) == ("ok", 1, "1\n")
            cut()
            assert session.run("n").value == 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_kept_sessions_come_back_after_a_restart(host, how):
    paid = []
    tools = [cloche.Tool(lambda amount: paid.append(amount), name="pay", approval=True)]
    with (
        cloche.Session(name="named", tools=tools, env={"A": "b"}, **WASM, **host.where) as named,
        cloche.Session(keep=True, tier="jail", **host.where) as jail,
        cloche.Session(**WASM, **host.where) as passing,
    ):
        detached = cloche.Session(**WASM, **host.where)
        detached.run("x = 2")
        detached.detach()
        waiting = named.run("import os; x = 1; pay(5); x, os.environ['A']").pending
        jail.run("x = 3; open('cell', 'w').write('a')")
        jail.exec("echo b > command")
        jail.files.write("written", "c")
        process = jail.spawn("sleep 1000")
        host.restart(how)

        assert cloche.Session.connect(detached.id, **host.where).run("x").value == 2
        assert cloche.Session.connect("named", **host.where).pending == waiting
        named.set_tools(tools)
        assert (named.resume(approve=True).value, paid) == ((1, "b"), [5])
        assert jail.exec("cat cell command written").stdout == "ab\nc"
        assert jail.run("globals().get('x')").value == (3 if how == signal.SIGTERM else None)
        other = jail.spawn("sleep 1000")
        with pytest.raises(cloche.Error):
            process.kill()
        assert other.wait(0).status == "timeout"
        with pytest.raises(cloche.Error, match="gone unless they are kept"):
            passing.run("1")


def test_a_cell_that_a_crash_cuts_short_is_not_run_again(host):
    calls = []
    crashing = threading.Thread(target=host.restart, args=[signal.SIGKILL])

    def crash():
        calls.append(1)
        crashing.start()
        crashing.join()

    with cloche.Session(keep=True, tools=[crash], **WASM, **host.where) as session:
        session.run("x = 1")
        with pytest.raises(cloche.Error, match="outcome is unknown"):
            session.run("x += 1; crash(); x += 10")
        eventually(lambda: host.server.process.returncode is None)
        assert (session.run("x").value, calls) == (2, [1])


def test_a_kept_session_has_the_grants_of_the_server_that_opens_it(host, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    host.restart(signal.SIGTERM, "--mount", f"{data}:/data")
    with cloche.Session(keep=True, timeout=7, **WASM, **host.where) as session:
        assert session.run("import os; os.path.exists('/data')").value is True
        host.restart(signal.SIGTERM, "--timeout", "5s")
        with pytest.raises(cloche.Error, match="timeout: this server allows at most 5"):
            session.run("1")
        host.restart(signal.SIGTERM)
        assert session.run("os.path.exists('/data')").value is False


def test_a_client_reaches_no_session_that_was_stored_on_the_servers_machine(host):
    cloche.Session(name="private", state_dir=host.folder).close()
    with pytest.raises(cloche.Error, match="already is a session"):
        cloche.Session(name="private", **host.where)
    with pytest.raises(cloche.Error, match="there is no session"):
        cloche.Session.connect("private", **host.where)
    with pytest.raises(cloche.Error, match="name: on a server"):
        cloche.run("1", name="private", **host.where)


def test_a_session_that_is_removed_or_damaged_never_becomes_an_empty_one(host):
    removed, damaged, whole = (cloche.Session(**WASM, **host.where).detach() for _ in range(3))
    assert cli.cloche("sessions", "remove", removed, "--state-dir", host.folder).returncode == 0
    (host.folder / f"serve/kept/{damaged}.json").write_text("{")
    host.restart(signal.SIGKILL)
    for lost in removed, damaged:
        with pytest.raises(cloche.Error, match="there is no session"):
            cloche.Session.connect(lost, **host.where)
    assert [damaged in line["file"] for line in host.server.log() if "file" in line] == [True]
    listed = cli.cloche("sessions", "list", "--json", "--state-dir", host.folder)
    assert {each["name"] for each in json.loads(listed.stdout)} == {damaged, whole}


def test_sessions_that_are_not_in_use_take_no_room(host):
    host.restart(signal.SIGTERM, "--max-sandboxes", "1")
    ids = [cloche.Session(**WASM, **host.where).detach() for _ in range(3)]
    assert metrics(host.server)["cloche_sandboxes_running"] == 0
    with relay_to(host.server) as (relayed, cut):
        lost = cloche.Session.connect(ids[0], **relayed)
        with pytest.raises(cloche.Error, match="most sandboxes"):
            cloche.Session.connect(ids[1], **host.where)
        cut()

        def connects():
            with contextlib.suppress(cloche.Error):
                return cloche.Session.connect(ids[1], **host.where).detach()

        assert eventually(connects)
        assert lost.run("1").value == 1
        lost.close()
