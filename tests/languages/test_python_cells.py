"""Cells, values, tools and interrupts in a Python session."""

import asyncio
import threading

import cloche
import pytest


@pytest.fixture
def session():
    with cloche.Session(grace=10) as session:
        yield session


def value_of(session, code, **options):
    result = session.run(code, **options)
    assert result.status == "ok", result
    return result.value


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("", None),
        ("x = 1", None),
        ("None", None),
        ("'only a string'", "'only a string'"),
        ("x = 2\nx * 3  # comment\n\n", "6"),
        ("if True:\n    5", None),
        ("# coding: latin-1\n'é'", "'é'"),
        ("[name for name in globals() if not name.startswith('__')]", "[]"),
        ("import asyncio\nawait asyncio.sleep(0, 'late')", "'late'"),
    ],
)
def test_last_expression(session, code, text):
    result = session.run(code)
    assert (result.status, result.text) == ("ok", text)


def test_traceback_shows_lines_of_earlier_cells(session):
    session.run("def fail():\n    return 1 / 0")
    traceback = session.run("\nfail()").error.traceback
    assert '"<cell-2>", line 2, in <module>\n    fail()' in traceback
    assert '"<cell-1>", line 2, in fail\n    return 1 / 0' in traceback
    assert value_of(session, "import inspect; inspect.getsource(fail)").startswith("def fail")


def test_future_imports_last(session):
    session.run("from __future__ import annotations")
    assert value_of(session, "def f(x: Later): ...\nf.__annotations__") == {"x": "Later"}


def test_exit_ends_only_the_cell(session):
    assert session.run("x = 1; exit(3)").exit_code == 3
    assert value_of(session, "x") == 1


def test_tasks_last_between_cells(session):
    session.run(
        "import asyncio; q = asyncio.Queue(); t = asyncio.create_task(q.get()); await q.join()"
    )
    assert value_of(session, "q.put_nowait(5); await t") == 5


def test_a_cell_with_await_keeps_its_context_and_no_idle_thread(session):
    session.run("import asyncio, decimal, threading, time")
    code = "await asyncio.gather(*(asyncio.to_thread(time.sleep, n / 99) for n in (3, 2, 1, 0)))"
    session.run(f"decimal.getcontext().prec = 3; {code}")
    assert value_of(session, "decimal.getcontext().prec, threading.active_count()") == (3, 1)


def test_asyncio_run_with_and_without_top_level_await(session):
    assert value_of(session, "from asyncio import run, sleep; run(sleep(0, 1))") == 1
    assert value_of(session, "await sleep(0, 1) + run(sleep(0, 2)) + await sleep(0, 3)") == 6


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("collections.namedtuple('P', 'x y')(1, 2)", (1, 2)),
        ("collections.Counter('aab')", {"a": 2, "b": 1}),
        ("collections.defaultdict(list, a=[1])", {"a": [1]}),
        ("enum.IntEnum('E', 'A B').B", 2),
        ("enum.StrEnum('E', 'A B').B", "b"),
        ("enum.Enum('E', {'A': (1, 2)}).A", (1, 2)),
        ("-(10**5000)", -(10**5000)),
    ],
    ids=["namedtuple", "Counter", "defaultdict", "IntEnum", "StrEnum", "Enum", "no repr"],
)
def test_values_cross_as_their_base_type(session, code, expected):
    value = value_of(session, f"import collections, enum; {code}")
    assert value == expected
    assert type(value) is type(expected)


def test_an_ordered_dict_keeps_its_order(session):
    code = "import collections; d = collections.OrderedDict(a=1, b=2); d.move_to_end('a'); d"
    assert list(value_of(session, code)) == ["b", "a"]


def test_only_the_part_that_cannot_cross_is_opaque(session):
    assert value_of(session, "[1, range(3)]") == [1, cloche.Opaque("range", "range(0, 3)")]
    assert value_of(session, "x = [1]; x.append(x); x") == cloche.Opaque("list", "[1, [...]]")


@pytest.mark.parametrize("body", ["raise ValueError", "items.clear(); return 'gone'"])
def test_a_repr_that_misbehaves_does_not_fail_the_cell(session, body):
    session.run(f"class Odd:\n    def __repr__(self): {body}")
    assert session.run("items = [Odd(), Odd()]; items").status == "ok"


def test_displays(session):
    code = """
class Chart:
    def __repr__(self): return "chart"
    def _repr_html_(self): return "<b>chart</b>"
    def _repr_png_(self): return b"PNG", {"width": 1}
    def _repr_latex_(self): return None
display(1, Chart)
display({"text/markdown": "*raw*"}, raw=True)
Chart()
"""
    assert session.run(code).displays == [
        {"text/plain": "1"},
        {"text/plain": "<class '__main__.Chart'>"},
        {"text/markdown": "*raw*"},
        {"text/plain": "chart", "text/html": "<b>chart</b>", "image/png": "UE5H"},
    ]


@pytest.mark.parametrize(
    ("code", "matches", "start"),
    [
        ("'😀' + tot", ["total"], 6),
        ("print(os.path.isd", ["isdevdrive", "isdir"], 14),
        ("import zonei", ["zoneinfo"], 7),
        ("missing.a", [], 8),
    ],
)
def test_completion(session, code, matches, start):
    session.run("import os; total = 1")
    found = session.complete(code)
    assert (found.matches, found.start, found.end) == (matches, start, len(code))


def test_the_session_goes_on_when_its_variables_fill_memory():
    with cloche.Session(memory="64M") as session:
        result = session.run("rows = []\nwhile True: rows.append((len(rows), str(len(rows))))")
        assert (result.status, result.state) == ("out_of_memory", "kept")
        assert "line 2" in result.error.traceback
        assert value_of(session, "del rows; len(bytes(5_000_000))") == 5_000_000


def test_forks_differ_in_what_the_user_has_not_seeded(session):
    session.run("import random, tempfile; own, fixed = random.Random(), random.Random(1)")
    session.run("tempfile.mktemp()")
    draw = "[random.random(), own.random(), tempfile.mktemp(), fixed.random()]"
    with session.fork() as twin:
        pairs = zip(value_of(session, draw), value_of(twin, draw), strict=True)
        assert [a == b for a, b in pairs] == [False, False, False, True]
    session.run("random.seed(7)")
    with session.fork() as twin:
        assert value_of(session, "random.random()") == value_of(twin, "random.random()")


def double(x: int) -> int:
    """Twice as much."""
    return 2 * x


async def fetch(key):
    await asyncio.sleep(0)
    if key == "bad":
        raise ValueError("no such key")
    return key


@pytest.fixture
def with_tools():
    with cloche.Session(tools=[double, fetch]) as session:
        yield session


def test_a_tool_looks_like_a_function(with_tools):
    code = "import inspect; double.__name__, double.__doc__, inspect.iscoroutinefunction(fetch)"
    assert value_of(with_tools, code) == ("double", "Twice as much.", True)
    assert value_of(with_tools, "double = 0; tools['double'](x=4)") == 8
    assert "double, fetch" in with_tools.run("tools['triple']").error.hint


@pytest.mark.parametrize(
    "code",
    [
        "await fetch(1)",
        "asyncio.run(fetch(1))",
        "await asyncio.create_task(fetch(1))",
        "await asyncio.wait_for(fetch(1), 30)",
        "(await asyncio.gather(fetch(1), fetch('bad'), return_exceptions=True))[0]",
        "await asyncio.to_thread(asyncio.run, fetch(1))",
        "await asyncio.to_thread(double, 1) // 2",
    ],
)
def test_ways_to_await_a_tool(with_tools, code):
    assert value_of(with_tools, f"import asyncio\n{code}") == 1


@pytest.mark.parametrize(
    "code",
    ["fetch(1)", "print(fetch(1))", "fetch(1)['k']", "if fetch(1): pass", "double(fetch(1))"],
)
def test_a_missing_await_is_an_error(with_tools, code):
    result = with_tools.run(code)
    assert result.status == "error"
    assert "await fetch(" in result.error.hint
    assert value_of(with_tools, "1") == 1


@pytest.mark.parametrize(
    ("code", "name"),
    [("double(print)", "TypeError"), ("x = []; x.append(x); double(x)", "ValueError")],
)
def test_an_argument_that_cannot_cross_is_an_error(with_tools, code, name):
    assert with_tools.run(code).error.name == name


def interrupt(session, code):
    """Interrupts `code` once it has printed."""
    timer = threading.Timer(0.05, session.interrupt)
    result = session.run(code, on_output=lambda *_: timer.ident or timer.start())
    timer.join()
    return result


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "sum(range(10**12))",
        "all(itertools.repeat(1))",
        "any(iter(int, 1))",
        "max(itertools.permutations(range(30)))",
        "time.sleep(600)",
        "threading.Event().wait(600)",
        "await asyncio.sleep(600)",
        "await asyncio.to_thread(time.sleep, 600)",
        "async def spin():\n    while True: pass\nasyncio.run(spin())",
        "asyncio.run(asyncio.to_thread(time.sleep, 600))",
        "with ThreadPoolExecutor(2) as pool: list(pool.map(time.sleep, [600] * 500))",
        "t = threading.Thread(target=exec, args=['while True: pass']); t.start(); t.join()",
        "sqlite3.connect(':memory:').execute('with recursive c(x) as "
        "(select 1 union all select x + 1 from c) select count(*) from c').fetchall()",
    ],
)
def test_an_interrupt_keeps_the_session_and_leaves_no_thread(session, code):
    session.run("import asyncio, itertools, sqlite3, threading, time")
    session.run("from concurrent.futures import ThreadPoolExecutor")
    result = interrupt(session, f"kept = 1; print(end='.')\n{code}")
    assert (result.status, result.state, result.stderr) == ("interrupted", "kept", "")
    assert result.error.name == "KeyboardInterrupt"
    assert '"<cell-3>"' in result.error.traceback
    assert value_of(session, "kept, threading.active_count()") == (1, 1)


def test_a_pool_works_after_an_interrupt(session):
    session.run("import concurrent.futures as f, time; pool = f.ThreadPoolExecutor(2)")
    session.run("list(pool.map(abs, [1, 2]))")
    assert interrupt(session, "print(); time.sleep(600)").status == "interrupted"
    assert value_of(session, "list(pool.map(abs, [-1, -2]))") == [1, 2]


def test_an_interrupt_cancels_tasks(session):
    code = """
import asyncio
async def work():
    try: print(); await asyncio.sleep(600)
    finally: log.append("cleaned up")
log = []; task = asyncio.create_task(work()); await asyncio.sleep(600)
"""
    assert interrupt(session, code).status == "interrupted"
    assert value_of(session, "log, task.cancelled()") == (["cleaned up"], True)
