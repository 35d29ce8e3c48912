"""Top-level await. One loop serves all cells, so that their tasks, queues and locks stay usable."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_loop = asyncio.new_event_loop()


def run(cell: Coroutine[Any, Any, Any]) -> Any:
    global _loop
    if _loop.is_closed():
        _loop = asyncio.new_event_loop()
    asyncio.set_event_loop(_loop)
    task = _loop.create_task(cell)
    try:
        return _loop.run_until_complete(task)
    except BaseException:
        if not task.done():
            cancel_tasks()
        elif not task.cancelled():
            task.exception()  # Else the loop would report it a second time.
        raise


def cancel_tasks() -> None:
    """Cancels the tasks of cells, and waits while they clean up."""
    if not _loop.is_closed() and (tasks := asyncio.all_tasks(_loop)):
        for task in tasks:
            task.cancel()
        _loop.run_until_complete(asyncio.wait(tasks))
