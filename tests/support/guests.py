"""The guests that the shared suites run on, and the same small programs in each one's language."""

import dataclasses
import os

import cloche
import pytest

# `make test-kvm` sets this.
ACCEL = os.environ.get("CLOCHE_TEST_ACCEL", "tcg")

PYTHON = {
    "spin": "while True: pass",
    "spin_forever": "while True:\n try:\n  while True: pass\n except BaseException: pass",
    "sleep": "import time\ntime.sleep({0})",
    "print": "print({0!r})",
    "print_many": "for i in range({0}): print('line', i)",
    "count": "n = 0\nfor i in range({0}): n += i",
    "allocate": "block = bytearray({0} << 20)\nlen(block) >> 20",
    "hoard": "def hoard():\n m = []\n while True: m.append(bytearray(1 << 18))\nhoard()",
    "recurse": "def down(): return down() + 1\ndown()",
    "write": "with open({0!r}, 'wb') as f:\n for _ in range({1}): f.write(b'x' * 1024)",
    "read": "open({0!r}).read()",
    "remove": "import os\nos.remove({0!r})",
    "set": "{0} = {1}",
    "is_set": "{0!r} in globals()",
    "fail": "raise ValueError('no luck')",
    "random": "import random\nrandom.random()",
    "now": "import time\ntime.time()",
    "call": "{0}",
    "catch": "try:\n got = {0}\nexcept ToolError as e:\n got = 'caught: ' + str(e)\ngot",
    "counter": "def count():\n n = 0\n while True:\n  n += 1\n  yield n\ncounter = count()",
    "next": "next(counter)",
    "get": "import os, urllib.request as u\nh = {{'X-Key': os.getenv('KEY', 'none')}}\n"
    "u.urlopen(u.Request({0!r}, headers=h)).read().decode()",
    "variable": "import os\nos.getenv({0!r})",
}

JAVASCRIPT = {
    "spin": "for (;;) {{}}",
    "sleep": "await new Promise((done) => setTimeout(done, {0} * 1000))",
    "print": "console.log({0!r})",
    "print_many": "for (let i = 0; i < {0}; i++) console.log('line', i)",
    "count": "var n = 0; for (let i = 0; i < {0}; i++) n += i",
    "allocate": "var block = new Uint8Array({0} << 20).fill(1); block.length >> 20",
    "hoard": "(() => {{ const m = []; for (;;) m.push(new Uint8Array(1 << 18).fill(1)) }})()",
    "recurse": "function down() {{ return down() + 1 }}\ndown()",
    "write": "require('fs').writeFileSync({0!r}, 'x'.repeat({1} * 1024))",
    "read": "require('fs').readFileSync({0!r}, 'utf8')",
    "remove": "require('fs').unlinkSync({0!r})",
    "set": "globalThis.{0} = {1};",
    "is_set": "typeof {0} !== 'undefined'",
    "fail": "throw new Error('no luck')",
    "random": "Math.random()",
    "now": "Date.now() / 1000",
    "call": "(await {0})",
    "catch": "await (async () => {0})().catch((e) => 'caught: ' + e.message)",
    "counter": "var counter = (function* () {{ for (let n = 1; ; n++) yield n }})()",
    "next": "counter.next().value",
    "get": "await fetch({0!r}, {{ headers: {{ 'X-Key': process.env.KEY ?? 'none' }} }})"
    ".then((r) => r.ok ? r.text() : Promise.reject(new Error(r.statusText)))",
    "variable": "process.env[{0!r}]",
}


@dataclasses.dataclass(frozen=True)
class Guest:
    language: str
    tier: str = "wasm"

    def __str__(self):
        return f"{self.tier}-{self.language}"

    def code(self, program, *arguments):
        programs = JAVASCRIPT if self.language == "javascript" else PYTHON
        return programs[program].format(*arguments)

    @property
    def options(self):
        of_vm = {"accel": ACCEL, "timeout": 300} if self.tier == "vm" else {}
        return {"language": self.language, "tier": self.tier, **of_vm}

    def session(self, **options):
        return cloche.Session(**{**self.options, **options})

    def restore(self, snapshot, **options):
        return cloche.Session.restore(snapshot, **{**self.options, **options})

    def run(self, code, **options):
        return cloche.run(code, **{**self.options, **options})


WASM_GUESTS = [Guest("python"), Guest("javascript"), Guest("micropython")]
MACHINES = [Guest("python", "gvisor"), Guest("python", "vm")]
GUESTS = [*WASM_GUESTS, Guest("python", "jail"), Guest("javascript", "jail"), *MACHINES]

on_every_guest = pytest.mark.parametrize("guest", GUESTS, ids=str)
on_wasm_guests = pytest.mark.parametrize("guest", WASM_GUESTS, ids=str)
on_machines = pytest.mark.parametrize("guest", MACHINES, ids=str)


def value_of(result):
    assert result.status == "ok", result
    return result.value


def output_of(session, code):
    result = session.run(code)
    assert result.status == "ok", result
    return result.stdout
