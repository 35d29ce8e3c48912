"""How everything is timed. It needs only the standard library, so that peers use it too."""

import statistics
import time
from collections.abc import Callable


def time_once(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_each(action: Callable[[], object], batch: int, batches: int = 15) -> float:
    """The median over batches of the mean time in a batch, after one batch to warm up.

    Calls are back to back, so work that one leaves for later is paid for by the next.
    """

    def repeat() -> None:
        for _ in range(batch):
            action()

    repeat()
    return statistics.median(time_once(repeat) for _ in range(batches)) / batch


def time_in_turns(*actions: Callable[[], object], rounds: int) -> list[float]:
    """The median time of each action. They take turns, so that they share any noise."""
    samples = [[time_once(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]
