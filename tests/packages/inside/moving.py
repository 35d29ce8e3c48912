"""Saves wasm sessions on one processor, and goes on with them on the other.

Each is paused in a tool call, so the other processor must replay its cell. The cell then gives the
bits of the NaNs that it made before the pause, and those must be what the first processor gave.
"""

import importlib.metadata
import json

import cloche

PYTHON = """
import math, operator, struct
inf, nan = math.inf, math.nan
marked = struct.unpack("<d", struct.pack("<Q", 0x7FF8_0000_1234_0000))[0]
plain = [0.0, -0.0, 1.5, -2.0, inf, -inf]
pairs = [(a, b) for a in plain for b in plain]
pairs += [pair for odd in (nan, -nan, marked) for a in plain for pair in ((odd, a), (a, odd))]
made = [do(a, b) for do in (operator.add, operator.sub, operator.mul) for a, b in pairs]
made += [a / b for a, b in pairs if b]
bits = struct.pack(f"<{len(made)}d{len(made)}f", *made, *made).hex()
assert struct.pack(">d", inf - inf).hex() == "fff8000000000000"
"""
NUMPY = """
import numpy as np
np.seterr(all="ignore")
for kind in np.float32, np.float64:
    a, b = np.array(pairs, kind).T.copy()
    for each in a + b, a - b, a * b, a / b, np.sqrt(a), np.minimum(a, b), np.maximum(a, b):
        bits += each.tobytes().hex()
"""
JAVASCRIPT = """
const plain = [0, -0, 1.5, -2, Infinity, -Infinity, NaN];
const made = plain.flatMap((a) => plain.flatMap((b) => [a + b, a - b, a * b, a / b, Math.sqrt(a)]));
const hex = (kind) => Buffer.from(kind.from(made).buffer).toString("hex");
const bits = hex(Float64Array) + hex(Float32Array);
"""
OPTIONS = {"tools": [cloche.Tool(lambda bits: None, name="tell", approval=True)], "timeout": 600}


def cells():
    has_numpy = any(importlib.metadata.distributions(name="cloche-data"))
    python = f"{PYTHON}{NUMPY if has_numpy else ''}tell(bits=bits)\nbits"
    yield "python", {}, python
    yield "metered", {"fuel": 10**11}, python
    yield "javascript", {"language": "js"}, f"{JAVASCRIPT}await tell({{ bits }});\nbits"


def save(folder):
    for name, options, code in cells():
        with cloche.Session(**OPTIONS, **options) as session:
            assert (
                session.run("globalThis.kept = 42" if "language" in options else "kept = 42").status
                == "ok"
            )
            result = session.run(code)
            assert result.status == "paused", result
            (folder / f"{name}.snapshot").write_bytes(session.snapshot())
            (folder / f"{name}.json").write_text(json.dumps(session.resume(approve=True).value))


def restore(folder):
    for name, options, _ in cells():
        data = (folder / f"{name}.snapshot").read_bytes()
        with cloche.Session.restore(data, **OPTIONS, **options) as session:
            result = session.resume(approve=True)
            assert result.value == json.loads((folder / f"{name}.json").read_text()), (name, result)
            assert session.run("kept").value == 42
