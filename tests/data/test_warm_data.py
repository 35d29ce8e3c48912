"""The data guest's warm images, its memory, its random numbers and its C++ exceptions."""

import tempfile
from pathlib import Path

import cloche
import pytest
from support import cli
from support.guests import value_of
from support.runtimes import environment_without, plain_environment

pytestmark = pytest.mark.data

LOADED = """
import sys
loaded = [name for name in ('numpy', 'pandas', 'matplotlib') if name in sys.modules]
'_cloche.warm_image' in sys.modules, loaded
"""
GENERATORS = """
import numpy as np
from numpy.random import *
unseeded = [
    np.random, default_rng(), default_rng().spawn(1)[0], RandomState(), RandomState(PCG64()),
    Generator(PCG64().jumped()),
    *(Generator(kind()) for kind in (MT19937, PCG64DXSM, Philox, SFC64)),
]
restored = RandomState(); restored.set_state(RandomState(3).get_state())
reseeded = RandomState(); reseeded.seed(4)
seeded = [
    default_rng(1), default_rng(1).spawn(1)[0], RandomState(2), restored, reseeded,
    Generator(Philox(key=5)), Generator(PCG64(seed=6).jumped()), default_rng(SeedSequence(7)),
]
# An odd draw leaves a RandomState with the next one ready.
def draw(): return [[float(g.normal()) for g in group] for group in (unseeded, seeded)]
draw()
"""
# kiwisolver reports an unsatisfiable constraint by a C++ exception.
THROW = """
import kiwisolver as k, threading
def throw(times):
    solver, x, caught = k.Solver(), k.Variable(), 0
    solver.addConstraint(held := x == 1)
    for _ in range(times):
        try:
            solver.addConstraint(held)
        except k.DuplicateConstraint:
            caught += 1
    counts.append(caught)
counts = []
threads = [threading.Thread(target=throw, args=[20_000]) for _ in range(2)]
[t.start() for t in threads], throw(100_000), [t.join() for t in threads]
sorted(counts)
"""


@pytest.mark.parametrize(
    ("code", "loaded"),
    [
        ("import requests", []),
        ("import numpy as np", ["numpy"]),
        ("import numpy as np\nimport pandas as pd", ["numpy", "pandas"]),
        ("import matplotlib.pyplot as plt", ["numpy", "matplotlib"]),
        ("import pandas\nfrom matplotlib import pyplot", ["numpy", "pandas", "matplotlib"]),
    ],
)
def test_an_image_holds_the_libraries_that_the_cell_imports(code, loaded):
    result = cloche.run(code + LOADED)
    assert value_of(result) == (True, loaded)
    assert not result.displays


def test_a_file_is_analysed_in_the_warm_image():
    with cloche.Session() as session:
        session.files.write("sales.csv", b"k,v\na,1\nb,2\na,3\n")
        code = "import pandas as pd\npd.read_csv('sales.csv').groupby('k').v.sum().to_dict()"
        assert value_of(session.run(code)) == {"a": 4, "b": 2}
        assert value_of(session.run(LOADED))[0]


def test_matplotlibs_settings_are_read_as_on_a_cold_import():
    code = "import matplotlib.pyplot as plt\nplt.rcParams['lines.linewidth'], plt.get_fignums()"
    assert value_of(cloche.run(code)) == (1.5, [])
    for path, env in [("matplotlibrc", {}), ("style/own", {"MATPLOTLIBRC": "/work/style/own"})]:
        with cloche.Session(env=env) as session:
            session.files.write(path, b"lines.linewidth: 7")
            assert value_of(session.run(code)) == (7, [])


def test_code_without_the_libraries_has_as_much_memory_as_in_the_plain_guest(tmp_path):
    code = (
        "held = []\ntry:\n  while True: held.append(bytearray(1 << 18))\n"
        "except MemoryError:\n  count = len(held); del held; print(count)"
    )
    plain = cli.stdout_of(code, "--memory", "32MiB", env=plain_environment(tmp_path / "plain"))
    assert int(cli.stdout_of(code, "--memory", "32MiB")) >= int(plain) - 1


def test_a_session_of_the_plain_guest_still_opens(tmp_path):
    flags = ["--session", "plain", "--state-dir", tmp_path / "state"]
    cli.stdout_of("import requests; kept = 1", *flags, env=plain_environment(tmp_path / "plain"))
    assert cli.stdout_of("print(kept)", *flags) == "1\n"
    assert not list(tmp_path.glob("state/guests/*.cwasm"))


@pytest.mark.parametrize("start", ["import numpy", "import pandas", "pass"])
def test_each_session_draws_its_own_numbers(start):
    code = f"{start}\nimport numpy as np\nnp.random.rand(), np.random.default_rng().random()"
    assert len({number for _ in range(3) for number in value_of(cloche.run(code))}) == 6


def test_forks_and_restores_differ_only_where_nobody_seeded():
    with cloche.Session() as session:
        value_of(session.run(GENERATORS))
        with session.fork() as fork, cloche.Session.restore(session.snapshot()) as restored:
            draws = [value_of(each.run("draw()")) for each in (session, fork, restored)]
    assert len({number for unseeded, _ in draws for number in unseeded}) == 30
    assert draws[0][1] == draws[1][1] == draws[2][1]


def test_the_global_seed_holds_through_a_fork():
    with cloche.Session() as session:
        session.run("import numpy as np; np.random.seed(42)")
        with session.fork() as fork:
            assert value_of(fork.run("np.random.rand()")) == 0.3745401188473625


def test_copies_of_a_paused_call_draw_their_own_numbers():
    tools = [cloche.Tool(lambda: None, name="ask", approval=True)]
    with cloche.Session(tools=tools) as session:
        session.run("import numpy as np; g = np.random.default_rng(); ask(); g.random()")
        with session.fork() as fork:
            assert value_of(fork.resume(approve=True)) != value_of(session.resume(approve=True))


def test_unused_generators_are_freed():
    with cloche.Session() as session:
        before = session.run("import numpy as np").usage.peak_memory_bytes
        after = session.run("for _ in range(2500): np.random.RandomState()")
        assert (after.status, after.usage.peak_memory_bytes) == ("ok", before)


def test_many_cpp_exceptions_pass_in_every_thread():
    assert value_of(cloche.run(THROW, timeout=120)) == [20_000, 20_000, 100_000]


def test_threads_end_at_the_memory_limit_with_an_error():
    code = (
        "import threading\nstop, count = threading.Event(), 0\ntry:\n"
        "  while True: threading.Thread(target=stop.wait).start(); count += 1\n"
        "except (RuntimeError, MemoryError): stop.set()\ncount"
    )
    assert value_of(cloche.run(code)) > 100


@pytest.mark.slow
@pytest.mark.long
def test_a_guest_on_another_file_system_is_kept_compressed_and_still_opens(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        flags = ["--session", "s", "--state-dir", state]
        # The science guest would take minutes to compile.
        data = environment_without(tmp_path / "data", "python-science*")
        cli.stdout_of("kept = 42", *flags, env=data)
        assert sum(file.stat().st_size for file in Path(state, "guests").iterdir()) < 64 << 20
        with cloche.Session(name="s", state_dir=state) as session:
            portable = session.snapshot(portable=True)
        with cloche.Session.restore(portable, state_dir=tmp_path / "other") as session:
            assert session.run("kept").value == 42
        later = plain_environment(tmp_path / "plain")
        assert cli.stdout_of("print(kept)", *flags, env=later, timeout=280) == "42\n"
