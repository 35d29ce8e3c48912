"""checks.py NAME runs one check of an installed Cloche, in a root that has only loopback."""

import contextlib
import http.server
import importlib.metadata
import os
import platform
import pty
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import threading
from pathlib import Path

import cloche
import moving

GIVEN = Path("/given")
#: Emulation is slow.
PATIENCE = 600


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, (command, done.stdout, done.stderr)
    return done.stdout


def value_of(code, **options):
    result = cloche.run(code, timeout=PATIENCE, **options)
    assert result.status == "ok", result
    return result.value


def blocks(document, *languages):
    found = re.findall(r"```(\w+)\n(.*?)```", (GIVEN / document).read_text(), re.DOTALL)
    return [text for language, text in found if language in languages]


def surroundings():
    """The root is what the test says, and pip chose the wheel that is meant for it."""
    assert os.getuid() != 0
    assert not [name for name in ("cc", "gcc", "clang", "c++") if shutil.which(name)]
    here = f"{os.confstr('CS_GNU_LIBC_VERSION')}, Python {platform.python_version()}."
    assert re.match(os.environ["EXPECTED"], here), here
    python = "cp311-cp311" if sys.version_info < (3, 12) else "cp312-abi3"
    wheel = importlib.metadata.distribution("cloche").read_text("WHEEL")
    assert f"Tag: {python}-manylinux_2_28_{platform.machine()}\n" in wheel


def readme_programs():
    programs = blocks("README.md", "python")
    assert programs
    for program in programs:
        run(sys.executable, "-c", program)


def readme_commands():
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    commands = [words[1:] for words in commands if words and Path(words[0]).name == "cloche"]
    assert commands
    Path("data").mkdir()
    for words in commands:
        for name in filter(lambda word: re.fullmatch(r"\w+\.(py|ts)", word), words):
            Path(name).write_text("print(1)" if name.endswith("py") else "console.log(1 as number)")
        if words[0] != "serve":
            run("cloche", *words)


def languages():
    assert value_of("6 * 7") == 42
    assert value_of("6 * 7", language="javascript") == 42
    assert value_of("6 * 7", language="micropython") == 42
    assert value_of("sum(range(1000))", fuel=10**9) == 499500


def limits():
    with cloche.Session(memory="128M", timeout=PATIENCE, grace=60) as session:
        assert session.run("x = 1").status == "ok"
        assert session.run("while True: pass", timeout=0.2).status == "timeout"
        assert "MemoryError" in str(session.run("bytes(1) * 2**28").error)
        assert "RecursionError" in str(session.run("f = lambda: f()\nf()").error)
        threads = "import concurrent.futures as c\nlist(c.ThreadPoolExecutor(2).map(abs, [-x, 2]))"
        assert session.run(threads).value == [1, 2]
    assert cloche.run("while True: pass", fuel=10**6).status == "out_of_fuel"
    for _ in range(3):
        assert value_of("import os; seen = hasattr(os, 'mark'); os.mark = 1; seen") is False


def compiler():
    """A session of an older release has its guest compiled on the host."""
    shipped, runtime = Path(sys.prefix, "libexec/cloche"), Path("runtime").absolute()
    shutil.copytree(shipped, runtime, copy_function=os.symlink)
    (code := runtime / "micropython.plain.cwasm").unlink()
    run(runtime / "cloche-compile", "plain", runtime / "micropython.wasm", code)
    program = "import struct; x = float('inf'); print(struct.pack('>d', x - x).hex())"
    environment = os.environ | {"CLOCHE_RUNTIME_DIR": str(runtime)}
    printed = run("cloche", "run", "-lmicropython", "-c", program, env=environment)
    assert printed == "fff8000000000000\n"


def mounts():
    (folder := Path("shown").absolute()).mkdir()
    (folder / "in.txt").write_text("hello")
    (folder / "in.txt").chmod(0o750)
    for tier in "wasm", "jail":
        code = f"import shutil; shutil.copy2('/data/in.txt', '/data/{tier}.txt')"
        code += "; open('/data/no')"
        result = cloche.run(code, tier=tier, mounts=[f"{folder}:/data:rw"], timeout=PATIENCE)
        assert "No such file or directory" in str(result.error), result
        assert (folder / f"{tier}.txt").read_text() == "hello"
        assert (folder / f"{tier}.txt").stat().st_mode & 0o777 == 0o750


def jail():
    with cloche.Session(tier="jail", timeout=PATIENCE) as session:
        assert session.run("import os; os.uname().machine").value == platform.machine()
        assert session.exec("echo $((6 * 7))").stdout == "42\n"
        assert session.run("import os; os.path.exists('/given')").value is False
        # The filter is in force, with this processor's numbers.
        assert "Seccomp:\t2" in session.run("open('/proc/self/status').read()").value
        assert "not implemented" in str(session.run("os.chroot('/')").error)
        assert "not permitted" in str(session.run("open('f', 'w'); os.chmod('f', 0o4755)").error)


@contextlib.contextmanager
def https_server(certificate):
    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "5")
            self.end_headers()
            self.wfile.write(b"hello")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(GIVEN / certificate)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hello) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def https():
    """The name is in /etc/hosts, and one certificate is where the root's distribution trusts it."""
    for certificate in "trusted.pem", "unknown.pem":
        with https_server(certificate) as port:
            url = f"https://site.test:{port}/"
            code = f"import urllib.request as u; u.urlopen({url!r}).read()"
            hosts = [f"site.test:{port}", f"127.0.0.1:{port}"]
            # With a secret, the jail's proxy makes the request itself.
            secret = {"secrets": {"KEY": cloche.Secret("hidden", hosts[:1])}}
            for options in {}, {"tier": "jail"}, {"tier": "jail", **secret}:
                result = cloche.run(code, allow_hosts=hosts, timeout=PATIENCE, **options)
                if certificate == "trusted.pem":
                    assert result.value == b"hello", (options, result)
                else:
                    assert re.search("(?i)certificate|502", str(result.error)), (options, result)


def line_editing():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("cloche", ["cloche", "repl"], os.environ | {"TERM": "xterm"})
    seen = b""
    # Ctrl-A goes to the start of the line.
    for awaited, typed in (b">>> ", b"11 * 7\x011\r"), (b"777", b""):
        while awaited not in seen:
            seen += os.read(terminal, 4096)
            assert b"Error" not in seen, seen
        os.write(terminal, typed)
    os.close(terminal)
    os.waitpid(pid, 0)


def data_libraries():
    assert value_of("import pandas; int(pandas.Series([40, 2]).sum())") == 42


def science_libraries():
    assert value_of("import scipy.linalg; float(scipy.linalg.det([[2, 0], [0, 21]]))") == 42


def npm():
    (example,) = blocks("npm-README.md", "js")
    Path("example.mjs").write_text(example)
    Path("node_modules").symlink_to(GIVEN / "node_modules")
    if shutil.which("npm"):
        Path("node_modules").unlink()
        cpu = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
        tarballs = [*GIVEN.glob("dist/cloche-[0-9]*.tgz"), *GIVEN.glob(f"dist/*-{cpu}-*.tgz")]
        run("npm", "install", "--offline", "--no-audit", "--no-update-notifier", *tarballs)
    # Without the wheel's command in reach.
    path = {"PATH": os.environ["PATH"].split(":", 1)[1]}
    assert run("node", "example.mjs", env=os.environ | path).startswith("45\n")


def pure_wheel():
    """As a client of the runtime's server."""
    (wheel,) = GIVEN.glob("dist/cloche-*-py3-none-any.whl")
    base = Path(sys.base_prefix, "bin/python3")
    run(base, "-m", "pip", "install", "--no-index", "--no-deps", "--target=client", wheel)
    environment = os.environ | {"CLOCHE_API_KEY": "k" * 32}
    serve = ["cloche", "serve", "--tier=wasm", "--listen=127.0.0.1:3000"]
    with subprocess.Popen(serve, env=environment) as server:
        try:
            environment["PYTHONPATH"] = f"client:{GIVEN}/libraries"
            assert run(base, GIVEN / "inside/client.py", "wasm", env=environment) == "42\n"
        finally:
            server.terminate()


def machines_are_refused():
    for tier in "gvisor", "vm":
        for command in ["run", "-c", "1"], ["doctor"]:
            done = subprocess.run(["cloche", *command, "--tier", tier], capture_output=True)
            assert done.returncode != 0
            assert f"the {tier} tier needs an x86-64 host".encode() in done.stdout + done.stderr, (
                done
            )


def pages_of_16_kib():
    assert os.sysconf("SC_PAGESIZE") == 16 << 10


def save_snapshots():
    moving.save(Path("out"))


def restore_snapshots():
    moving.restore(GIVEN / "snapshots")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
