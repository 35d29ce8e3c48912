"""Where a guest takes a shorter way than its interpreter would, the result is the same."""

import json
import math
import random

import cloche
import pytest
from support.guests import value_of

INTS = """
class Sub(int):
    def __mod__(self, other): return "its own"
    __rand__ = __floordiv__ = __mod__
sizes = {*range(0, 130, 10), 1, 2, 3, 29, 31, 32, 33, 59, 61, 62, 63, 64}
edges = [2**bits + off for bits in sorted(sizes) for off in (-1, 0, 1)]
edges += [-n for n in edges]
counts = [-1, *range(0, 70), 2**40]
"""
# Each function runs often enough to be specialised for ints.
OUTCOMES = """
def plain(a, b):
    return a OP b
def in_place(a, b):
    a OP= b
    return a
def outcome(function, a, b):
    try:
        return repr(function(a, b))
    except (ArithmeticError, ValueError, TypeError) as error:
        return type(error).__name__
pairs = [(a, b) for a in edges for b in RIGHT]
odd = [True, False, Sub(5), 2.5, 7, 2**33]
pairs += [(a, b) for a in odd for b in odd[:-1]]
found = [outcome(function, a, b) for function in (plain, in_place) for a, b in pairs]
"""


def evaluate(code, language="python", **inputs):
    return value_of(cloche.run(code, language=language, inputs=inputs))


def same_as_native(code):
    native = {}
    exec(code, native)
    return evaluate(f"{code}\nfound") == native["found"]


@pytest.mark.parametrize("operator", ["+", "-", "*", "%", "//", "&", "|", "^", ">>", "<<"])
def test_ints_give_what_native_pythons_do(operator):
    right = {">>": "counts", "<<": "counts[:-1]"}.get(operator, "edges")
    assert same_as_native(INTS + OUTCOMES.replace("OP", operator).replace("RIGHT", right))


def test_reused_ints_come_back_as_native_pythons():
    results = "a + b, a - b, a * b, a % (b or 7), Sub(a) + Sub(b)"
    assert same_as_native(f"{INTS}found = [({results}) for a in edges for b in edges]")


def test_ints_print_as_native_pythons_do():
    texts = "str(n), f'{n}', f'→{n}{n:5}', '%d %3d %.4d' % (n, n, n), b'%d' % n, Sub(n) + Sub(n)"
    assert same_as_native(f"{INTS}found = [({texts}) for n in edges]")


def exact_values(expression, **inputs):
    code = f"{expression}.map((n) => (Object.is(n, -0) ? '-0' : n.toExponential()))"
    return [float(text).hex() for text in evaluate(code, "js", **inputs)]


def test_remainders_of_large_numbers_are_exact():
    numbers = [0.0, 0.5, 1.0, 7.0, 7.5, 2.0**31, 2.0**53 + 2, 2.0**63 - 1024, 2.0**63, 1e300]
    numbers += [-number for number in numbers]
    pairs = [[a, b] for a in numbers for b in numbers if b]
    remainders = exact_values(f"{pairs}.map(([a, b]) => a % b)")
    assert remainders == [math.fmod(a, b).hex() for a, b in pairs]


@pytest.mark.parametrize("reader", ["Number", "parseFloat", "JSON.parse", "eval"])
def test_decimals_are_read_exactly(reader):
    chance = random.Random(1)
    texts = ["0", "0.0", "0.000000000000001", "1e3", "1.5E-7", "9" * 15, "9" * 16, "9" * 40]
    for _ in range(3000):
        whole, places = chance.randrange(10 ** chance.randrange(12)), chance.randrange(1, 14)
        texts += [str(whole), f"{whole}.{chance.randrange(10**places):0{places}}"]
    texts += [f"-{text}" for text in texts]
    read = exact_values(f"texts.map((text) => {reader}(text))", texts=texts)
    assert read == [float(text).hex() for text in texts]


def test_odd_numbers_are_read_as_the_standard_says():
    code = """[Number("5."), Number(".5"), Number("+5"), Number("007"), Number("0x1e"), 1_0.2_5,
      parseFloat("1.2.3"), parseFloat("4e"), parseInt("7.9"), parseInt("11", 2), Number("."),
      Number("-"), Number("1_0"), Number("-Infinity"), JSON.parse("[1.5,2]")].join(" ")"""
    assert evaluate(code, "js") == "5 0.5 5 7 30 10.25 1.2 4 7 3 NaN NaN NaN -Infinity 1.5,2"


def test_json_holds_any_text_and_integer():
    odd = ["", '"', "\\", "\n", "\x00", "\x1f", "\x7f", "é", "→", "😀", "/"]
    texts = [f"{head}{one}{tail}" for one in odd for head in ("", "ab") for tail in ("", "c")]
    value = {text: [text, 0, -1, 2**31 - 1, -(2**31), 2**31] for text in texts}
    written = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    code = "[written, escaped].map((text) => JSON.stringify(JSON.parse(text)))"
    assert evaluate(code, "js", written=written, escaped=json.dumps(value)) == [written] * 2


@pytest.mark.parametrize("text", ['"', '"open', '"open\\', '"a\tb"', '"a\x00"', "'a'"])
def test_json_with_a_bad_string_is_refused(text):
    code = "try { JSON.parse(text) } catch (error) { error.name }"
    assert evaluate(code, "js", text=text) == "SyntaxError"


def test_objects_that_were_built_alike_change_apart():
    code = """
    const make = (size, name = "k") => {
      const object = {};
      for (let n = 0; n < size; n++) object[name + n] = n;
      return object;
    };
    const changes = [
      (object) => delete object.k0,
      Object.freeze,
      (object) => Object.setPrototypeOf(object, null),
      (object) => Object.defineProperty(object, "k0", { get: () => -1, enumerable: false }),
    ];
    const found = new Set();
    // In the end there are more kinds of object than the engine keeps the shapes of.
    for (let size = 1; size < 40; size++) {
      for (const change of changes) {
        const before = make(size);
        change(make(size));
        for (const object of [before, make(size)]) {
          object.k0 = 1;
          found.add(object instanceof Object && object.k0 + Object.keys(object).length - size);
        }
      }
      make(size, `other${size}`);
    }
    [...found]
    """
    assert evaluate(code, "js") == [1]


def test_a_kept_shape_does_not_keep_its_prototypes_memory():
    code = """
    let made = 0;
    for (; made < 20; made++) {
      const holder = { bytes: null };
      holder.bytes = new Uint8Array(36 << 20);
      Object.create(holder).own = 1;
    }
    made
    """
    result = cloche.run(code, language="js", memory="64M")
    assert (result.status, result.value) == ("ok", 20)


def test_sorts_are_stable_at_any_length():
    chance = random.Random(1)
    lists = [[chance.randrange(12) for _ in range(size)] for size in (*range(40), 1000, 4097)]
    lists += [sorted(lists[-1]), sorted(lists[-1], reverse=True)]
    code = """lists.map((keys) => [
      [...keys.keys()].sort((a, b) => keys[a] - keys[b]),
      keys.toSorted(),
    ])"""
    assert evaluate(code, "js", lists=lists) == [
        [sorted(range(len(keys)), key=keys.__getitem__), sorted(keys, key=str)] for keys in lists
    ]


def test_a_sort_loses_nothing_to_a_comparison_that_throws_or_wavers():
    code = """
    const all = Array.from({ length: 100 }, (_, n) => ({ n: (n * 37) % 100 }));
    const counts = new Set([new Set(all.sort(() => Math.random() - 0.5)).size]);
    for (let last = 0; last < 500; last += 7) {
      let calls = 0;
      try {
        all.sort((a, b) => (calls++ < last ? a.n - b.n : null.fails));
      } catch {
        counts.add(new Set(all.map(({ n }) => n)).size).add("threw");
      }
    }
    [...counts]
    """
    assert evaluate(code, "js") == [100, "threw"]


def test_what_is_in_order_takes_few_comparisons():
    code = "let calls = 0; [...Array(4096).keys()].sort((a, b) => (calls++, a - b)); calls"
    assert evaluate(code, "js") < 2 * 4096
