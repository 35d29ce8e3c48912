"""How threads end. While one is alive, the host cannot take a checkpoint."""

import concurrent.futures.thread
import threading
from typing import Any, NoReturn

import _cloche_native as native

from . import hints, loop


def raise_deadlock() -> NoReturn:
    raise hints.with_hint(RuntimeError("deadlock: this wait can never end"), hints.DEADLOCK)


def end_background_work() -> None:
    """Follows an interrupted run."""
    native.end_threads()
    loop.cancel_tasks()
    native.end_threads()


def join_all(*, quietly: bool) -> None:
    """Waits as CPython does at exit. `quietly` passes over threads that can never end."""
    pools: Any = concurrent.futures.thread
    try:
        pools._python_exit()
        while others := _non_daemon_threads():
            for thread in others:
                thread.join()
    except RuntimeError as error:
        if not quietly:
            raise error.with_traceback(None) from None
    finally:
        pools._shutdown = False


def _non_daemon_threads() -> list[threading.Thread]:
    main = threading.main_thread()
    alive = (thread for thread in threading.enumerate() if thread.is_alive())
    return [thread for thread in alive if thread is not main and not thread.daemon]
