"""A jail's snapshots, forks and names: its files, and what can be kept of its variables."""

import cloche
import pytest
from support.computers import JAIL, said, until_output
from support.guests import Guest, value_of

STATE = """
import dataclasses, os, socket, threading, xml.dom.minidom
from collections import Counter
rate = 2
def scaled(x): return x * rate
def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step
step = counter(); step()
@dataclasses.dataclass
class Point:
    x: int
    def double(self): return scaled(self.x)
class Point3(Point):
    def double(self): return super().double() + 1
points = [Point(1), Point3(2)]
shared = {"all": points, "words": Counter("aab")}
large = bytes(range(256)) * 50_000
os.makedirs("/app/src"); os.chdir("/app/src"); os.environ["MODE"] = "test"
open("helper.py", "w").write("class Thing: pass")
import helper
thing = helper.Thing()
lock, reader, numbers = threading.Lock(), open("helper.py"), (n for n in range(3))
"""


def names_in(lost):
    return sorted(line.split()[1] for line in lost if line.startswith("variable "))


def test_a_snapshot_has_files_and_variables_and_names_the_rest():
    with JAIL.session() as session:
        value_of(session.run(STATE))
        said(
            session.shell(
                "cd /tmp; export A=1; f() { echo function; }; echo s > secret;"
                " ln secret same; chmod 0 secret; truncate -s 10G holes"
            )
        )
        until_output(session.spawn("echo up; exec sleep 600"), "up")
        data = session.snapshot()
        assert value_of(session.run("lock.acquire(), step()")) == (True, 2)
    with cloche.Session.restore(data) as later:
        assert names_in(later.not_restored) == ["lock", "numbers", "reader"]
        assert later.not_restored[-1] == "process sleep 600"
        assert "variable lock" in later.describe() and "sleep 600" in later.describe()
        first = later.run("rate = 10; [point.double() for point in points], step()")
        assert (value_of(first), first.state, first.lost) == (
            ([10, 21], 2),
            "kept",
            later.not_restored,
        )
        assert "variable reader" in first.stderr
        assert (
            value_of(
                later.run(
                    "shared['all'] is points, isinstance(points[1], Point),"
                    " isinstance(thing, helper.Thing)"
                )
            )
            == (True,) * 3
        )
        assert value_of(
            later.run("os.getcwd(), os.environ['MODE'], len(large), xml.dom.minidom.__name__")
        ) == ("/app/src", "test", 12_800_000, "xml.dom.minidom")
        failed = later.run("scaled(None)")
        assert "return x * rate" in failed.error.traceback and failed.lost == []
        assert (
            said(later.shell("f; echo $A $PWD; stat -c '%a %h' secret; stat -c '%s %b' holes"))
            == "function\n1 /tmp\n0 2\n10737418240 0\n"
        )


def test_a_variable_that_fails_to_load_costs_only_those_that_share_it():
    with JAIL.session(tools={"ask": lambda: 42}) as session:
        value_of(
            session.run("""
import datetime, os
class Bad:
    def __reduce__(self): return int, ("no number",)
first = [1]
inner = [datetime.date(2020, 1, 1), Bad()]
outer = {"inner": inner}
last = {"first": first, "day": datetime.date(2021, 1, 1), "tool": ask}
""")
        )
        with session.fork() as twin:
            assert names_in(twin.not_restored) == ["inner", "outer"]
            assert "no number" in twin.not_restored[0]
            assert value_of(
                twin.run("last['first'] is first, last['day'].year, last['tool']()")
            ) == (True, 2021, 42)


def test_saving_and_loading_can_call_no_tool():
    calls = []
    with JAIL.session(tools={"ask": lambda: calls.append(1)}) as session:
        value_of(
            session.run(
                "class A:\n def __reduce__(self): return ask(), ()\n"
                "class B:\n def __reduce__(self): return ask, ()\na, b = A(), B()"
            )
        )
        with session.fork() as twin:
            assert (names_in(twin.not_restored), calls) == (["a", "b"], [])


def test_the_subshell_that_saves_is_not_among_what_a_fork_lacks():
    with Guest("bash", "jail").session() as session:
        # A shell that has held much is slow to end.
        assert session.run("kept=1; many=({1..200000}); unset many").status == "ok"
        for _ in range(150):
            with session.fork() as twin:
                assert twin.not_restored == []


def test_javascript():
    with Guest("javascript", "jail").session() as session:
        value_of(
            session.run("""
const path = require("node:path"); import { EOL } from "node:os"; import * as fs from "node:fs";
let rate = 2;
function scaled(x) { return x * rate; }
const twice = (x) => scaled(scaled(x));
class Shape { constructor(x) { this.x = x; } size() { return scaled(this.x); } }
class Square extends Shape { size() { return super.size() ** 2; } }
const shapes = [new Shape(1), new Square(2)];
const index = new Map([["all", shapes], ["when", new Date(5)], ["big", 2n ** 70n]]);
const closure = ((n) => () => n++)(0), promise = Promise.resolve(1), link = new URL("http://a/");
""")
        )
        with session.fork() as twin:
            assert names_in(twin.not_restored) == ["closure", "link", "promise"]
            code = """rate = 3;
                [twice(1), shapes.map((s) => s.size()), index.get('all') === shapes,
                 +index.get('when'), path.sep, EOL, fs.existsSync('/'), shapes[1] instanceof Shape]
            """
            assert value_of(twin.run(code)) == [9, [3, 36], True, 5, "/", "\n", True, True]
            assert twin.run("shapes = 1").error.name == "TypeError"


def test_sleep_and_bash():
    with Guest("bash", "jail").session() as session:
        said(session.run("mkdir /code; cd /code; echo a > a; list=(x y)"))
        process = session.spawn("sleep 600")
        session.sleep()
        assert process.wait().status == "crashed"
        assert said(session.run("cat a; echo ${list[1]}")) == "a\ny\n"


def test_a_snapshot_holds_no_mount_and_a_restore_writes_to_none(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    (tmp_path / "a/of-host").write_text("host")
    with JAIL.session(language="bash", mounts=[f"{tmp_path}/a:in:rw"]) as session:
        session.files.write("out/own", "own")
        data = session.snapshot()
    with JAIL.restore(data, mounts=[f"{tmp_path}/b:out:rw"]) as later:
        assert said(later.exec("find . -type f")) == ""
    assert not list((tmp_path / "b").iterdir())


def test_a_restore_keeps_to_its_own_limits():
    with JAIL.session(language="bash") as session:
        said(session.run("head -c 12M /dev/urandom > data"))
        data = session.snapshot()
    with pytest.raises(cloche.Error, match="No space left"):
        JAIL.restore(data, disk="8M")
    with JAIL.restore(data, disk="16M") as later:
        assert later.files.stat("data").size == 12 << 20
