"""`cloche run script.py` behaves like `python script.py`."""

import gzip
import re
import zipfile

import pytest
from support.cli import cloche, run_json, stdout_of


@pytest.fixture
def run_file(tmp_path):
    def run(source, *arguments, **options):
        data = source if isinstance(source, bytes) else source.encode()
        (tmp_path / "script.py").write_bytes(data)
        return cloche("run", "script.py", *arguments, cwd=tmp_path, **options)

    return run


def test_main_module(run_file):
    code = "import sys; print(__name__, __file__, sys.argv, sys.path[0])"
    shown = run_file(code, "--", "a b", "-é").stdout.decode()
    assert shown == "__main__ /work/script.py ['script.py', 'a b', '-é'] /work\n"


def test_command_has_no_file():
    code = "import sys; print(sys.argv, repr(sys.path[0]), '__file__' in globals())"
    assert stdout_of(code) == "['-c'] '' False\n"


def test_standard_input(run_file):
    code = "import sys; print(input('name? '), sys.stdin.read().split()); input()"
    process = run_file(code, stdin="Zoë\n1\n2".encode())
    assert process.stdout.decode() == "name? Zoë ['1', '2']\n"
    assert b"EOFError" in process.stderr


@pytest.mark.parametrize(
    "source",
    [
        "\ufeffprint('é')".encode(),
        "if True:\r\n    print('''é''')\r\n".encode(),
        "#!/usr/bin/env python3\nprint('é')".encode(),
        "# -*- coding: latin-1 -*-\nprint('é')".encode("latin-1"),
    ],
    ids=["bom", "crlf", "shebang", "latin-1"],
)
def test_files_as_people_save_them(run_file, source):
    process = run_file(
        source + "\nraise KeyError('é')".encode("latin-1" if b"\xe9" in source else "utf-8")
    )
    assert process.stdout.decode() == "é\n"
    assert "    raise KeyError('é')\n" in process.stderr.decode()


def test_source_is_not_altered():
    assert run_json(r'len("p\nq"), len(r"p\nq")')["text"] == "(3, 4)"


def test_output_is_exact():
    assert stdout_of('print("u"); print(); print("v", end="")') == "u\n\nv"


def test_output_survives_an_abrupt_exit():
    process = cloche("run", "-c", "import os; print('kept', end=''); os._exit(7)")
    assert (process.stdout, process.returncode) == (b"kept", 7)


@pytest.mark.parametrize(
    ("call", "status", "stderr"),
    [
        ("sys.exit()", 0, b""),
        ("sys.exit(0)", 0, b""),
        ("sys.exit(3)", 3, b""),
        ("sys.exit(-1)", 255, b""),
        ("sys.exit(256)", 0, b""),
        ("sys.exit(True)", 1, b""),
        ("sys.exit('bad input')", 1, b"bad input\n"),
        ("exit(4)", 4, b""),
        ("quit()", 0, b""),
        ("raise SystemExit(5)", 5, b""),
        ("import os; os.kill(os.getpid(), 15)", 143, b""),
    ],
)
def test_exit(call, status, stderr):
    process = cloche("run", "-c", f"import sys\n{call}\nprint('never')")
    assert (process.returncode, process.stdout, process.stderr) == (status, b"", stderr)


def test_order_of_events_at_exit():
    code = """
import atexit, sys, threading, time
class Resource:
    def __del__(self): print("finalizer")
kept = Resource()
atexit.register(print, "atexit")
threading.Timer(0.05, print, ["thread"]).start()
threading.Thread(target=time.sleep, args=[600], daemon=True).start()
sys.exit()
"""
    assert stdout_of(code) == "thread\natexit\nfinalizer\n"


def test_open_files_are_completed(tmp_path):
    code = """
import gzip, zipfile
text = open("out/a.txt", "w"); text.write("plain")
packed = gzip.open("out/b.gz", "wt"); packed.write("packed")
archive = zipfile.ZipFile("out/c.zip", "w"); archive.writestr("name", "zipped")
"""
    stdout_of(code, "--mount", f"{tmp_path}:out:rw")
    assert (tmp_path / "a.txt").read_text() == "plain"
    assert gzip.decompress((tmp_path / "b.gz").read_bytes()) == b"packed"
    with zipfile.ZipFile(tmp_path / "c.zip") as archive:
        assert archive.read("name") == b"zipped"


def test_a_script_can_inspect_itself(run_file):
    code = '''
import doctest, inspect, pickle, warnings
class Point:
    """
    >>> Point().size()
    2
    """
    def size(self): return 2
print(doctest.testmod(), type(pickle.loads(pickle.dumps(Point()))))
print(inspect.getsource(Point.size).strip(), inspect.getsource(Point).count("\\n"))
warnings.warn("careful", DeprecationWarning)
'''
    process = run_file(code)
    assert process.stdout.decode().splitlines() == [
        "TestResults(failed=0, attempted=1) <class '__main__.Point'>",
        "def size(self): return 2 6",
    ]
    assert b'script.py:11: DeprecationWarning: careful\n  warnings.warn("careful"' in process.stderr


def test_a_failing_unittest_sets_the_exit_status(run_file):
    code = """
import unittest
class Test(unittest.TestCase):
    def test(self): self.assertEqual(1, 2)
unittest.main()
"""
    process = run_file(code)
    assert process.returncode == 1
    assert b"self.assertEqual(1, 2)" in process.stderr


def test_traceback_has_only_the_users_frames():
    result = run_json('def pick(d): return d["k"]\nprint("pre")\npick({})')
    assert (result["stdout"], result["stderr"]) == ("pre\n", "")
    assert (result["error"]["name"], result["error"]["message"]) == ("KeyError", "'k'")
    frames = re.findall(r"line (\d+), in .*\n +(.*)", result["error"]["traceback"])
    assert frames == [("3", "pick({})"), ("1", 'def pick(d): return d["k"]')]


@pytest.mark.parametrize(
    "code",
    [
        "import os; os.system('ls')",
        "import asyncio; await asyncio.sleep(0); 1 / 0",
        "import os\ntry: os.system('ls')\nexcept OSError as e: raise ExceptionGroup('all', [e])",
    ],
)
def test_our_frames_are_hidden(code):
    files = re.findall(r'File "(.*?)"', run_json(code)["error"]["traceback"])
    assert set(files) == {"<string>"}


@pytest.mark.parametrize("line", ["x = (1 +", "return 5"])
def test_syntax_error_shows_its_line(line):
    result = run_json(f"print('never')\n{line}")
    assert (result["stdout"], result["error"]["name"]) == ("", "SyntaxError")
    assert f"line 2\n    {line}\n" in result["error"]["traceback"]


def test_excepthook():
    code = "import sys; sys.excepthook = lambda kind, *_: print(kind.__name__); 1 / 0"
    process = cloche("run", "-c", code)
    assert (process.returncode, process.stdout, process.stderr) == (1, b"ZeroDivisionError\n", b"")


NESTED = "x = []\nfor _ in range(200_000): x = [x]\n"
RECURSIONS = {
    "function": "def f(): f()\nsys.setrecursionlimit(100_000); f()",
    "method": "class A:\n    def __getattr__(self, name): return self.other\nA().x",
    "cache": "import functools\n@functools.cache\ndef f(n): return f(n + 1)\nf(0)",
    "sort key": "def f(x): return sorted([1], key=f)\nf(0)",
    "generator": "def f(): yield from map(next, [f()])\nnext(f())",
    "eval": "def f(): eval('f()', {'f': f})\nf()",
    "re callback": "import re\ndef f(m): return re.sub('a', f, 'a')\nf(0)",
    "repr": NESTED + "repr(x)",
    "compare": NESTED + "x == [x]",
    "pickle": NESTED + "import pickle; pickle.dumps(x)",
    "marshal": NESTED + "import marshal; marshal.dumps(x)",
    "json out": NESTED + "import json; json.dumps(x)",
    "json in": "import json; json.loads('[' * 200_000)",
    "parser": "eval('-' * 100_000 + '1')",
    "lambdas": "eval('lambda: ' * 100_000 + '1')",
    "compiler": "eval('x' + ' + x' * 9000)",
    "ast": "import ast; ast.parse('x' + '.y' * 100_000)",
}


# The code that counts fuel has native frames of other sizes.
@pytest.mark.parametrize("flags", [[], ["--fuel", str(10**12)]], ids=["plain", "metered"])
@pytest.mark.parametrize("place", ["main", "thread"])
@pytest.mark.parametrize("kind", RECURSIONS)
def test_deep_recursion_is_an_exception(kind, place, flags):
    code = f"""
import sys, threading
sys.setrecursionlimit(10**8)
def dive():
    try: exec({RECURSIONS[kind]!r}, {{"sys": sys}})
    except (RecursionError, MemoryError): print("caught")
    except ValueError as error: print("caught" if "deeply nested" in str(error) else error)
{"dive()" if place == "main" else "threading.Thread(target=dive).start()"}
"""
    assert stdout_of(code, *flags) == "caught\n"


def test_a_huge_traceback_shows_its_ends():
    code = "import sys; sys.setrecursionlimit(100_000)\ndef dive(): dive()\ndive()"
    traceback = run_json(code)["error"]["traceback"]
    assert "line 3, in <module>" in traceback
    assert traceback.endswith("[99800 frames in the middle are not shown]\n")


def test_recursion_that_fills_memory_is_out_of_memory():
    code = "import sys; sys.setrecursionlimit(10**9)\ndef dive(n): dive(n + 1)\ndive(0)"
    result = run_json(code, "--memory", "64M")
    assert (result["status"], result["error"]["name"]) == ("out_of_memory", "MemoryError")


def test_memoised_recursion_goes_as_deep_as_natively():
    code = """
import functools, sys
sys.setrecursionlimit(10**6)
@functools.cache
def depth(n): return n and depth(n - 1) + 1
print(depth(3000))
"""
    assert stdout_of(code) == "3000\n"
