"""Pure-Python benchmarks of pyperformance, beside native CPython, Pyodide and pyeryx.

No guest is trained on these, and no patch aims at one.
"""

import contextlib
import zipfile
from collections.abc import Iterator

from .contenders import Runner, start
from .figures import Figure, duration, relative
from .install import pinned_wheel
from .measures import means, times_in_turns

NATIVE, PEERS = "native CPython", ("Pyodide", "pyeryx")
#: Ours takes at most this many times as long as native CPython.
TARGET = 1.7

#: Each is a program, and what calls it. A call's value is checked against native CPython's, but
#: for those that return only their own time, or nothing. The sizes make each take tens of ms.
BENCHMARKS = {
    "chaos": ("chaos", "_ = main(pyperf, pyperf.chaos)"),
    "comprehensions": ("comprehensions", "_ = bench_comprehensions(2000)"),
    "coroutines": ("coroutines", "_ = bench_coroutines(1)"),
    "deepcopy": ("deepcopy", "_ = benchmark(100)"),
    "deltablue": ("deltablue", "_ = delta_blue(1000)"),
    "fannkuch": ("fannkuch", "fannkuch(8)"),
    "float": ("float", "round(benchmark(50000).x, 9)"),
    "generators": ("generators", "_ = bench_generators(1)"),
    "go": ("go", "versus_cpu()"),
    "hexiom": ("hexiom", "_ = main(5, 25)"),
    "nbody": ("nbody", "_ = bench_nbody(1, 'sun', 10000)"),
    "nqueens": ("nqueens", "len(list(n_queens(8)))"),
    "pidigits": ("pidigits", "sum(calc_ndigits(1000))"),
    "raytrace": ("raytrace", "_ = bench_raytrace(1, 40, 40, None)"),
    "richards": ("richards", "Richards().run(1)"),
    "scimark_fft": ("scimark", "_ = bench_FFT(1, 1024, 10)"),
    "scimark_sor": ("scimark", "_ = bench_SOR(1, 100, 4, Array2D)"),
    "spectral_norm": ("spectral_norm", "_ = bench_spectral_norm(1)"),
}

# The little of pyperf that they use. Each program is a module, as `dataclasses` expects.
LOADER = """
import sys, time, types
sys.modules["pyperf"] = pyperf = types.ModuleType("pyperf")
pyperf.perf_counter, pyperf.metadata = time.perf_counter, {}
pyperf.bench_func = lambda name, function, *arguments: function(*arguments)
pyperf.chaos = types.SimpleNamespace(
    thickness=0.25, width=256, height=256, iterations=5000, filename=None, rng_seed=1234
)
sys.modules["benchmark"] = types.ModuleType("benchmark")
exec(SOURCE, vars(sys.modules["benchmark"]))
0"""


def time_benchmark(runners: list[Runner], source: str, call: str) -> dict[str, float]:
    """Raises if a contender fails."""
    for runner in runners:
        runner.ask("cell", count=1, code=LOADER.replace("SOURCE", repr(source)), right=0)
    call = f"({call.removeprefix('_ = ')}, 0)[1]" if call.startswith("_ = ") else call
    code = f"eval({call!r}, vars(__import__('sys').modules['benchmark']))"
    right = next(each for each in runners if each.contender.name == NATIVE).ask("value", code=code)
    return times_in_turns(
        runners, lambda runner, count: runner.ask("cell", count=count, code=code, right=right)
    )


def time_all(runners: list[Runner]) -> Iterator[tuple[str, dict[str, float]]]:
    """The seconds of each runner, for each benchmark. One of the runners is native CPython."""
    with zipfile.ZipFile(pinned_wheel("pyperformance", "--only-binary=:all:")) as wheel:
        for name, (program, call) in BENCHMARKS.items():
            path = f"pyperformance/data-files/benchmarks/bm_{program}/run_benchmark.py"
            yield name, time_benchmark(runners, wheel.read(path).decode(), call)


def measure() -> Iterator[Figure]:
    rows = []
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(start(name)) for name in ("Cloche", NATIVE, *PEERS)]
        for name, times in time_all(runners):
            rows.append(times)
            peers = ", ".join(f"{peer} {times[peer] / times[NATIVE]:.2f}x" for peer in PEERS)
            ours = times["Cloche"]
            yield Figure(name, f"{duration(ours)} ({ours / times[NATIVE]:.2f}x native; {peers})")
    mean, title = means(rows), f"the geometric mean of the {len(rows)}"
    yield relative(title, mean["Cloche"], NATIVE, mean[NATIVE], TARGET)
    for peer in PEERS:
        yield relative(title, mean["Cloche"], peer, mean[peer])
