"""What is asked of every contender. docs/reference/benchmarks.md has the method."""

import contextlib
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from .contenders import AbsentError, FailedError, Runner
from .figures import Measure, Outcome, duration, rate, share, size
from .host import ROOT, family, memory_of
from .workloads import STOP_AFTER, TOOL_CALLS, WORK, Task, Work

FRESH = Measure("fresh sandbox", duration)
CELL = Measure("cell", duration)
TOOL = Measure("tool call", duration)
SCRIPT = Measure("20-line script", duration)
COMPUTE = Measure("compute", duration)
ECHO = Measure("10 MB in and out", duration)
STOP = Measure("interrupt", duration)
COPY = Measure("snapshot and restore", duration)
MEMORY = Measure("memory per session", size)
THROUGHPUT = Measure("scripts on all cores", rate, more_is_better=True)
HABITS = Measure("habit programs passed", share, more_is_better=True)
MEASURES = [FRESH, CELL, TOOL, SCRIPT, COMPUTE, ECHO, STOP, COPY, MEMORY, THROUGHPUT, HABITS]
#: The same with a source that is new each time, which no cache of compiled code can serve.
NEW_FRESH = Measure("fresh sandbox, with a new source each time", duration)
NEW_CELL = Measure("cell, with a new source each time", duration)
NEW_SCRIPT = Measure("20-line script, with a new source each time", duration)
#: Only these are asked for those three, and only those of Python for the first two.
RIVALS = {"Cloche", "Monty", "Cloche JavaScript", "quickjs-emscripten"}
WORKLOADS = [Measure(name, duration) for name in WORK["python"].compute]

CORES = len(os.sched_getaffinity(0))
ROUNDS, LEAST_ROUNDS = 9, 3
BATCH_SECONDS = 0.03
#: Long enough that all of a team's drivers are busy for nearly all of it.
TEAM_BATCH_SECONDS = 0.1
WARM_UP_SECONDS = 0.1
#: A call this long needs no more warming up than one call gives.
SLOW_SECONDS = 0.2
#: A slow contender leaves the rounds once it has had LEAST_ROUNDS and this long.
SECONDS_EACH = 0.5

Outcomes = dict[str, Outcome]
#: Given a runner and a count, it returns the mean time of that many.
Batch = Callable[[Runner, int], float]


def attempt(action: Callable[[], float]) -> Outcome:
    try:
        return action()
    except AbsentError:
        return None
    except FailedError as error:
        return str(error)


@dataclass
class Series:
    """One contender's samples of one measure."""

    runner: Runner
    batch: Batch
    seconds: float
    count: int = 1
    spent: float = 0
    samples: list[float] = field(default_factory=list)

    def warm_up(self) -> float:
        """The first call may load or compile, so it says nothing of the size of a batch."""
        self.batch(self.runner, 1)
        end = time.monotonic() + WARM_UP_SECONDS
        while True:
            each = self.batch(self.runner, self.count)
            if each > SLOW_SECONDS:
                self.samples, self.spent = [each], each
            if each > SLOW_SECONDS or time.monotonic() > end:
                return each
            self.count = max(1, math.ceil(self.seconds / max(each, 1e-6)))

    def take_turn(self) -> float:
        if len(self.samples) < LEAST_ROUNDS or self.spent < SECONDS_EACH:
            start = time.monotonic()
            self.samples.append(self.batch(self.runner, self.count))
            self.spent += time.monotonic() - start
        return statistics.median(self.samples)


def in_turns(runners: list[Runner], batch: Batch, seconds: float = BATCH_SECONDS) -> Outcomes:
    """The median of each one's batches. They take turns, so that they share any noise."""
    series = {runner.contender.name: Series(runner, batch, seconds) for runner in runners}
    outcomes = {name: attempt(each.warm_up) for name, each in series.items()}
    for _ in range(ROUNDS):
        for name, each in series.items():
            if isinstance(outcomes[name], float):
                outcomes[name] = attempt(each.take_turn)
    return outcomes


def times_in_turns(runners: list[Runner], batch: Batch) -> dict[str, float]:
    """The same, where each must succeed."""
    outcomes = in_turns(runners, batch)
    if failed := {name: why for name, why in outcomes.items() if not isinstance(why, float)}:
        raise FailedError(str(failed))
    return {name: each for name, each in outcomes.items() if isinstance(each, float)}


def means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: statistics.geometric_mean(row[name] for row in rows) for name in rows[0]}


def work_of(runner: Runner) -> Work:
    return WORK[runner.contender.language]


def running(request: str, pick: Callable[[Work], Task]) -> Batch:
    def batch(runner: Runner, count: int) -> float:
        code, right = pick(work_of(runner))
        return float(runner.ask(request, count=count, code=code, right=right))

    return batch


def copying(runner: Runner, count: int) -> float:
    work = work_of(runner)
    code, right = work.read_state
    return float(runner.ask("copy", count=count, setup=work.state, code=code, right=right))


def stopping(runner: Runner, _: int) -> float:
    late = float(runner.ask("stop"))
    if late < -STOP_AFTER / 2:
        raise FailedError("the loop ended before it was due to")
    # A coarse timer may ring a little early.
    return abs(late)


def computing(name: str) -> Batch:
    return running("cell", lambda work: work.compute[name])


run_script = running("fresh", lambda work: work.script)
run_new_script = running("new_fresh", lambda work: work.script)


def memory_per_session(runner: Runner, fresh: Outcome) -> float:
    """In a new process, and after the first sessions, so that only what each adds is counted."""
    count = 20 if isinstance(fresh, float) and fresh < SLOW_SECONDS else 2

    def after_more(sessions: int) -> int:
        runner.ask("hold", sessions=sessions)
        return sum(memory_of(pid, "Pss") for pid in family(runner.process.pid))

    before = after_more(2 if count > 2 else 1)
    return (after_more(count) - before) / count


def throughput(runners: list[Runner]) -> Outcomes:
    """Scripts a second, from one driver for each core."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(CORES) as threads:
        teams = {
            runner.contender.name: [
                stack.enter_context(Runner(runner.contender, runner.command)) for _ in range(CORES)
            ]
            for runner in runners
        }

        def batch(runner: Runner, count: int) -> float:
            return max(threads.map(run_script, teams[runner.contender.name], [count] * CORES))

        times = in_turns(runners, batch, TEAM_BATCH_SECONDS)
    return {name: CORES / each if isinstance(each, float) else each for name, each in times.items()}


def habits_passed(runner: Runner) -> float:
    language = runner.contender.language
    records = sorted((ROOT / "tests" / "habits" / language).glob("*.out"))
    passed = 0
    for record in records:
        program = record.with_suffix(".py" if language == "python" else ".js")
        with contextlib.suppress(FailedError):
            printed = runner.ask("output", program=program.read_text(), name=program.name)
            passed += printed == record.read_text()
    return passed / len(records)


def mean_of(parts: list[Outcome]) -> Outcome:
    times = [part for part in parts if isinstance(part, float)]
    failures = [part for part in parts if not isinstance(part, float)]
    return failures[0] if failures else statistics.geometric_mean(times)


def measure_all(runners: list[Runner]) -> Iterator[tuple[Measure, Outcomes]]:
    named = {runner.contender.name: runner for runner in runners}

    yield FRESH, (fresh := in_turns(runners, running("fresh", lambda _: ("1+1", 2))))
    yield SCRIPT, in_turns(runners, run_script)
    yield CELL, in_turns(runners, running("cell", lambda _: ("1+1", 2)))
    yield COPY, in_turns(runners, copying)
    rivals = [runner for runner in runners if runner.contender.name in RIVALS]
    yield NEW_SCRIPT, in_turns(rivals, run_new_script)
    rivals = [runner for runner in rivals if runner.contender.language == "python"]
    yield NEW_FRESH, in_turns(rivals, running("new_fresh", lambda _: ("1+1", 2)))
    yield NEW_CELL, in_turns(rivals, running("new_cell", lambda _: ("1+1", 2)))
    loop = in_turns(runners, running("cell", lambda work: work.tool_loop))
    yield TOOL, {k: v / TOOL_CALLS if isinstance(v, float) else v for k, v in loop.items()}
    parts = [in_turns(runners, computing(workload.name)) for workload in WORKLOADS]
    yield from zip(WORKLOADS, parts, strict=True)
    yield COMPUTE, {name: mean_of([part[name] for part in parts]) for name in named}
    yield (
        ECHO,
        in_turns(runners, lambda runner, count: float(runner.ask("echo", count=count, size=10**7))),
    )
    yield STOP, in_turns(runners, stopping, seconds=0)
    for runner in runners:
        runner.end()
    memory = {}
    for name, runner in named.items():
        memory[name] = attempt(partial(memory_per_session, runner, fresh[name]))
        runner.end()
    yield MEMORY, memory
    yield THROUGHPUT, throughput(runners)
    # Nothing is timed here, so the contenders may share the cores.
    with ThreadPoolExecutor(CORES) as threads:
        yield HABITS, dict(zip(named, threads.map(habits_passed, runners), strict=True))
