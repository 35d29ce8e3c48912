"""Many programs, each in a fresh sandbox, as Ray tasks."""

import itertools
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, Unpack

from ._errors import Error
from ._options import Options
from ._ray_common import fetch, portable, ray, whole_number
from ._result import Result
from ._session import run

#: Code, or code and its inputs.
Program: TypeAlias = str | tuple[str, Mapping[str, object]]

# A task costs Ray more than a small program costs Cloche, so programs go in batches. Their size
# follows the programs' speed, or a few slow ones would all wait for one core.
_BATCH_SECONDS = 0.25
_LARGEST_BATCH = 256
_BATCHES_PER_CPU = 4


def _run_batch(batch: list[Program], options: Options) -> tuple[list[Result], float]:
    started = time.monotonic()
    pairs = [(each, None) if isinstance(each, str) else each for each in batch]
    results = [run(code, inputs=inputs, **options) for code, inputs in pairs]
    return results, time.monotonic() - started


_task = ray.remote(_run_batch)


def _checked(program: Program) -> Program:
    match program:
        case str() | (str(), Mapping()):
            return program
    raise Error(f"a program is code, or a pair of code and inputs, not {type(program).__name__}")


def _cancel_unfinished(references: list[Any]) -> None:
    # Ray gives out a task's result before it has recorded that the task ended. To cancel the task
    # in between fails a check in Ray, which aborts this process.
    _, unfinished = ray.wait(references, num_returns=len(references), timeout=0, fetch_local=False)
    for reference in unfinished:
        ray.cancel(reference)


def _results(
    programs: Iterator[Program], task: Any, options: Options
) -> Generator[Result, None, None]:
    shared = ray.put(options)
    running: deque[Any] = deque()
    size, width, counted = 1, 0, 0.0
    try:
        while True:
            if not width or time.monotonic() > counted + 1:
                cpus = max(int(ray.cluster_resources().get("CPU", 0)), 1)
                width, counted = _BATCHES_PER_CPU * cpus, time.monotonic()
            while len(running) < width and (batch := list(itertools.islice(programs, size))):
                running.append(task.remote(batch, shared))
            if not running:
                return
            results, seconds = fetch(running[0])
            running.popleft()
            fitting = int(len(results) * _BATCH_SECONDS / max(seconds, 1e-6))
            size = max(min(fitting, 2 * size, _LARGEST_BATCH), 1)
            yield from results
    finally:
        # Any call would start Ray again.
        if running and ray.is_initialized():
            _cancel_unfinished(list(running))


def map(
    programs: Iterable[Program],
    *,
    retries: int = 3,
    ray_options: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Generator[Result, None, None]:
    """One result for each program, in their order. It takes the keywords of `cloche.run`.

    Programs are read as they are needed. Those that are lost with a node run again, up to `retries`
    times. `ray_options` are those of Ray's tasks.
    """
    if isinstance(programs, str):
        raise Error("programs: expected a list of programs, not the text of one")
    task = _task.options(**{"max_retries": whole_number("retries", retries), **(ray_options or {})})
    return _results((_checked(each) for each in programs), task, portable(options))
