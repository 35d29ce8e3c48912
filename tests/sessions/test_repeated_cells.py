"""A cell that comes again is not compiled again, and nothing but its time shows that."""

import cloche
import pytest
from support.guests import Guest, value_of

PYTHON, JAVASCRIPT = Guest("python"), Guest("javascript")
#: The first is compiled as usual, the second is prepared, and the rest find that remembered.
TIMES = 4


def outcome(result):
    return result.status, result.value, result.stdout, result.stderr, result.error


@pytest.mark.parametrize(
    ("guest", "code"),
    [
        (PYTHON, "def f(n):\n    return [i * n for i in range(3)]\nprint(f(2))\nf(x)"),
        (PYTHON, "def f():\n    return 1 / (x - 3)\nf()"),
        (PYTHON, "x is 1000"),
        (PYTHON, "x +"),
        (PYTHON, "import asyncio\nawait asyncio.sleep(0, x)"),
        (PYTHON, "from __future__ import annotations\ndef f(a: b): pass\nf.__annotations__"),
        (PYTHON, "import re\nre.findall(r'(\\d+)x', '1x 22X'), re.findall('[a-z]x', 'AX', re.I)"),
        (PYTHON, "import re\nprint('first')\nre.compile('[[a]').pattern"),
        (PYTHON, "import re\nprint('first')\nre.compile('(')"),
        (PYTHON, "import re\nif not x:\n    re.compile('[[a]'), re.compile('(')"),
        (PYTHON, "x = [" + "[1, 2], " * 1400 + "]\nlen(x)"),
        (JAVASCRIPT, "function f(n) { return [n, `${n}`] }\nconsole.log(f(2)); f(x)"),
        (JAVASCRIPT, "const f = () => x.y.z\nf()"),
        (JAVASCRIPT, "x +"),
        (JAVASCRIPT, "await Promise.resolve(x)"),
        (JAVASCRIPT, "let x = 5; x"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_each_fresh_run_of_a_cell_has_the_outcome_of_the_first(guest, code):
    first, *later = (outcome(guest.run(code, inputs={"x": 3})) for _ in range(TIMES))
    assert later == [first] * (TIMES - 1)


@pytest.mark.parametrize(
    ("guest", "code"),
    [
        (PYTHON, "import random\nrandom.random()"),
        (JAVASCRIPT, "Math.random()"),
    ],
    ids=["python", "javascript"],
)
def test_every_sandbox_is_seeded_anew_during_and_after_repeats(guest, code):
    numbers = []
    for turn in range(3):
        numbers += [value_of(guest.run(code)) for _ in range(TIMES)]
        numbers.append(value_of(guest.run(code + "\n" * (turn + 1))))
        guest.run(code)
        with guest.session() as session:
            numbers.append(value_of(session.run(code)))
            session.sleep()
            numbers.append(value_of(session.run(code)))
    assert len(set(numbers)) == len(numbers)


def test_a_repeated_cell_sees_its_own_inputs_and_grants_and_nothing_of_the_last_run():
    code = """import os, re
def f(): return "own"
seen = f(), re.match("a+", "aa")[0], "left" in globals(), os.path.exists("left"), os.environ["N"], n
f.__code__ = f.__code__.replace(co_consts=(None, "changed"))
re._cache.update(dict.fromkeys(re._cache, re.compile("a")))
re._cache2.update(re._cache)
left = open("left", "w")
seen"""
    for n in range(TIMES):
        result = PYTHON.run(code, inputs={"n": n}, env={"N": str(n)})
        assert value_of(result) == ("own", "aa", False, False, str(n), n)


@pytest.mark.parametrize("guest", [PYTHON, JAVASCRIPT], ids=str)
def test_more_cells_than_a_worker_remembers_each_keep_their_meaning(guest):
    for _ in range(2):
        for n in range(40):
            assert [value_of(guest.run(f"{n} + 100")) for _ in range(3)] == [n + 100] * 3


def test_limits_hold_for_a_repeated_cell():
    for _ in range(TIMES):
        assert PYTHON.run("while True: pass", timeout=0.02).status == "timeout"
    used = {PYTHON.run("sum(range(100))", fuel=10**9).usage.fuel for _ in range(TIMES)}
    assert len(used) == 1


def test_a_cell_that_a_session_repeats_has_its_own_name_and_warns_each_time():
    with PYTHON.session() as session:
        name = "import sys\nsys._getframe().f_code.co_filename"
        assert [value_of(session.run(name)) for _ in "12"] == ["<cell-1>", "<cell-2>"]
        assert value_of(session.run("1 / n", inputs={"n": 1})) == 1
        traceback = session.run("1 / n", inputs={"n": 0}).error.traceback
        assert '"<cell-4>", line 1' in traceback and "1 / n" in traceback
        session.run("import warnings\nwarnings.simplefilter('always')")
        for code in ["n is 1000", r"'\d'", "1if n else 2"] * TIMES:
            assert "SyntaxWarning" in session.run(code).stderr


def test_code_that_is_still_held_keeps_the_name_of_its_cell():
    with PYTHON.session() as session:
        session.run("import sys\nheld = []")
        for _ in range(3):
            session.run("held.append(sys._getframe().f_code)")
        names = value_of(session.run("[code.co_filename for code in held]"))
        assert names == ["<cell-2>", "<cell-3>", "<cell-4>"]


def test_a_future_import_applies_to_a_cell_that_came_before_it_too():
    with PYTHON.session() as session:
        code = "a: int = 1\n__annotations__['a'] == 'int'"
        assert value_of(session.run(code)) is False
        session.run("from __future__ import annotations")
        assert value_of(session.run(code)) is True


def test_many_cells_do_not_make_a_snapshot_large():
    with cloche.Session() as session:
        for n in range(6000):
            session.run(f"{n}")
        assert len(session.snapshot()) < 50 << 10
