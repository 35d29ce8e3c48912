"""JavaScript cells: names, values, tools, and stopping."""

import asyncio
import datetime
import math

import cloche
import pytest


def echo(value):
    return value


def refuse():
    raise ValueError("no stock")


@pytest.fixture
def session():
    with cloche.Session(language="js", tools=[echo, refuse], memory="64M", grace=10) as made:
        yield made


def value_of(session, code, **options):
    result = session.run(code, **options)
    assert result.status == "ok", result.error
    return result.value


DECLARATIONS = [
    "const x = 1",
    "let x = 1",
    "var x = 1",
    "function x() {}",
    "class x {}",
    "import x from 'os'",
    "const { x } = await { x: 1 }",
]


@pytest.mark.parametrize("first", DECLARATIONS)
def test_a_name_can_be_declared_again(session, first):
    for second in DECLARATIONS:
        value_of(session, first)
        value_of(session, second)
        assert value_of(session, "typeof x") != "undefined"
    assert value_of(session, "x", inputs={"x": "input"}) == "input"


def test_earlier_functions_see_the_new_value(session):
    value_of(session, "const rows = [1]; const count = () => rows.length")
    assert value_of(session, "const rows = [...rows, 2]; count()") == 2
    assert session.run("rows = 1").error.message == "Assignment to constant variable."


def test_earlier_functions_follow_a_name_through_each_kind_of_declaration(session):
    value_of(session, "function read() { return shifting } function write() { shifting = 0 }")
    for number, kind in enumerate(["let", "var", "const", "var", "let", "const", "let"], 1):
        assert value_of(session, f"{kind} shifting = {number}; read()") == number
        assert session.run("write()").status == ("error" if kind == "const" else "ok")
    value_of(session, "var shifting = 'kept'")
    assert session.run("const shifting = missing()").status == "error"
    assert value_of(session, "[read(), shifting, globalThis.shifting]") == ["kept"] * 3


def test_a_failed_declaration_loses_nothing(session):
    value_of(session, "const kept = 1")
    assert session.run("const kept = missing(); let fresh = 2").status == "error"
    assert value_of(session, "fresh = 3; kept + fresh") == 4


def test_a_failed_cell_leaves_no_indent(session):
    session.run("console.group('a'); missing()")
    assert session.run("console.log('b')").stdout == "b\n"


def test_the_runtime_survives_its_names_being_taken(session):
    value_of(session, "function process() {} class Map {} const Buffer = 1, URL = 2, Set = 3")
    code = "require('fs').writeFileSync('a', 'b'); console.table([1]); (1e3).toLocaleString()"
    assert value_of(session, code) == "1,000"


@pytest.mark.parametrize(
    ("code", "value", "text"),
    [
        ("1 + 1", 2, "2"),
        ("-0.5", -0.5, "-0.5"),
        ("'a'", "a", "'a'"),
        ("const unused = 1", None, None),
        ("{ a: [1] }", {"a": [1]}, "{ a: [ 1 ] }"),
        ("{ let a = 1; a + 1 }", 2, "2"),
        ("if (true) return 5; 6", 5, "5"),
        ("await 1; Promise.resolve(7)", 7, "7"),
        ("export const a = 2; import { sep } from 'path'; sep + a", "/2", "'/2'"),
        ("new (class P { x = 1 })()", {"x": 1}, "P { x: 1 }"),
        ("new Map([[1, 2n ** 70n]])", {1: 2**70}, "Map(1) { 1 => 1180591620717411303424n }"),
    ],
)
def test_the_last_expression(session, code, value, text):
    result = session.run(code)
    assert (result.status, result.value, result.text) == ("ok", value, text)


def test_async_work_is_finished(session):
    result = session.run("Promise.resolve(6).then(n => { console.log(n); return n * 7 })")
    assert (result.stdout, result.value) == ("6\n", 42)
    assert session.run("void setTimeout(() => console.log('late'), 20)").stdout == "late\n"


@pytest.mark.parametrize(
    "value",
    [
        [3**40, -(2**70), 2**53, {"k"}, -math.inf, 0.5, b"\0\xc8", {1: 2}, None, True],
        "a\0\U0001f600\ud800",
        {"__proto__": {"a": 1}},
        datetime.datetime(2024, 1, 2, 3, 4, 5, tzinfo=datetime.UTC),
    ],
    ids=["mixed", "text", "proto", "datetime"],
)
def test_values_cross_exactly(session, value):
    assert value_of(session, "echo(await echo([given]))", inputs={"given": value}) == [value]


def test_what_cannot_cross_is_opaque(session):
    assert isinstance(value_of(session, "[1, () => 2]")[1], cloche.Opaque)
    assert "Circular" in value_of(session, "const a = []; a.push(a, a); a").text
    assert "cannot be sent" in session.run("echo([Symbol()])").error.message
    assert "holds itself" in session.run("echo(a)").error.message


def test_a_tools_failure_can_be_caught(session):
    code = "try { await refuse() } catch (e) { [e instanceof ToolError, e.message] }"
    caught, message = value_of(session, code)
    assert caught
    assert "no stock" in message
    assert "<cell-2>:2:" in session.run("\nawait refuse()").error.traceback


def test_tools_run_in_parallel():
    barrier = asyncio.Barrier(3)

    async def meet(n: int):
        await barrier.wait()
        return n

    with cloche.Session(language="javascript", tools={"meet-up": meet}) as session:
        assert value_of(session, "Promise.all([1, 2, 3].map(n => tools['meet-up'](n)))") == [
            1,
            2,
            3,
        ]


@pytest.mark.parametrize(
    "code",
    [
        "echo(2) * 3",
        "`${echo(2)}`",
        "JSON.stringify(echo(2))",
        "for (const each of echo([])) {}",
        "echo({ a: 1, b: [] }).b.length",
        "refuse(); 1",
    ],
)
def test_a_missing_await_is_named(session, code):
    assert "await" in session.run(code).error.hint


def test_a_result_that_is_never_awaited_gets_a_warning(session):
    assert "await echo" in session.run("console.log(echo(1))").stderr
    assert session.run("echo(1)").stderr == ""


@pytest.mark.parametrize(
    "code",
    [
        "for (;;) try { for (;;); } catch {} finally { late = 1 }",
        "for (;;) await 0",
        "(function again() { Promise.resolve().then(again, again) })()",
        "/(a+)+$/.test('a'.repeat(60) + 'b')",
        "const big = 'ba'.repeat(1e5).split(''); for (;;) big.toSorted()",
        "await new Promise((resolve) => setTimeout(resolve, 20000)); late = 1",
        "setInterval(() => {}, 1); setTimeout(() => { late = 1 }, 20000)",
    ],
)
def test_a_timeout_keeps_the_session(session, code):
    result = session.run(f"var kept = 1, late = 0; {code}", timeout=0.5)
    assert (result.status, result.state) == ("timeout", "kept")
    assert value_of(session, "[kept, late]") == [1, 0]


def test_a_large_sort_stops():
    result = cloche.run('"ba".repeat(5e6).split("").sort()', language="javascript", timeout=0.1)
    assert result.status == "timeout"


@pytest.mark.parametrize("item", ["new Uint8Array(1 << 18).fill(1)", "{ n: [m.length] }"])
def test_the_session_outlives_its_memory(session, item):
    for _ in range(2):
        result = session.run(f"const m = []; for (;;) m.push({item})")
        assert (result.status, result.state) == ("out_of_memory", "kept")
        assert value_of(session, "m.length > 100")
        assert value_of(session, "m.length = 0; new Uint8Array(20e6).length") == 20e6


def test_garbage_in_cycles_is_collected(session):
    value_of(session, "const live = Array.from({ length: 40 }, () => new Uint8Array(1e6))")
    value_of(
        session, "for (let i = 0; i < 2000; i++) { const a = [new Uint8Array(1e5)]; a.push(a) }"
    )


RECURSIONS = [
    "const o = { get x() { return this.x + 1 } }; o.x",
    "const f = () => [1].map(f); f()",
    "const f = () => [2, 1].sort(f); f()",
    "const f = () => 'a'.replace(/a/, f); f()",
    "class A { constructor() { new A() } } new A()",
    "function* g() { yield* g() } g().next()",
    "const f = async () => { await f() }; await f()",
    "const o = { toString() { return `${o}` } }; `${o}`",
    "const f = () => eval('f()'); f()",
    "let p = {}; for (let i = 0; i < 1e5; i++) p = new Proxy(p, {}); p.x",
    "let f = () => 1; for (let i = 0; i < 1e5; i++) delete (f = f.bind()).name; f()",
    "let a = []; for (let i = 0; i < 1e5; i++) a = [a]; a.flat(Infinity)",
    "let a = []; for (let i = 0; i < 1e5; i++) a = [a]; String(a)",
    "let a = []; for (let i = 0; i < 1e5; i++) a = { a }; structuredClone(a)",
    "JSON.parse('['.repeat(1e6))",
    "new RegExp('(?:'.repeat(1e6))",
    *[f"eval('{text}'.repeat(2e5))" for text in ["!", "(", "[", "{", "a=", "a?", "x=>", "new "]],
]


@pytest.mark.parametrize("code", RECURSIONS)
@pytest.mark.parametrize("fuel", [None, 10**12], ids=["plain", "metered"])
def test_deep_recursion_can_be_caught(code, fuel):
    guarded = f"try {{ {code} }} catch (error) {{ error instanceof RangeError || `${{error}}` }}"
    assert cloche.run(guarded, language="javascript", fuel=fuel).value is True


def test_recursion_as_deep_as_nodes_works(session):
    assert value_of(session, "const sum = (n) => n && n + sum(n - 1); sum(10000)") == 50005000


def test_forks_draw_different_numbers(session):
    with session.fork() as twin:
        for code in ["Math.random()", "crypto.randomUUID()"]:
            assert value_of(session, code) != value_of(twin, code)


def test_completion(session):
    value_of(session, "const order = { total: 1, get tax() { throw 1 } }")
    assert session.complete("'😀' + ord").matches == ["order"]
    found = session.complete("'😀' + order.t + 1", 13)
    assert {"tax", "total", "toString"} <= set(found.matches)
    assert (found.start, found.end) == (12, 13)
    assert session.complete("order.tax.").matches == []


def test_typescript_cells():
    with cloche.Session(language="typescript") as session:
        value_of(session, "import { join, ParsedPath } from 'path'; enum Size { S = 1, M }")
        value_of(session, "class Box<T> { constructor(public item: T) {} }")
        assert value_of(session, "new Box<string>(join('a', Size[2])).item") == "a/M"
        assert value_of(session, "{ size: Size.M as number }") == {"size": 2}
        assert "<cell-5>:2:" in session.run("type A = 1;\n(null as any).x").error.traceback
