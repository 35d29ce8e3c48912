"""What an ending interpreter does, done so that this one stays fit for more calls."""

import atexit
import gc
import io
import sys
from contextlib import suppress
from typing import Any

from . import errors

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def end_program(error: BaseException | None) -> None:
    try:
        if error is not None and sys.excepthook is not sys.__excepthook__:
            errors.pass_to_excepthook(error)
        if "threading" in sys.modules and not isinstance(error, KeyboardInterrupt):
            _join_threads(sys.modules["threading"])
    finally:
        atexit._run_exitfuncs()
        # The newest come first, because they write into older ones.
        for item in reversed(gc.get_objects()):
            if issubclass(type(item), _BUFFERED):
                with suppress(Exception):
                    item.flush()


def _join_threads(threading: Any) -> None:
    for stop_idle_workers in reversed(threading._threading_atexits):
        stop_idle_workers()
    for name, flag in (("thread", "_shutdown"), ("process", "_global_shutdown")):
        if executors := sys.modules.get(f"concurrent.futures.{name}"):
            setattr(executors, flag, False)
    main = threading.main_thread()
    while others := [t for t in threading.enumerate() if t is not main and not t.daemon]:
        others[0].join()
