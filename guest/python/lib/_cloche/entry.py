"""Every function that the C side calls."""

from .calls import raise_failure
from .completion import complete
from .displays import display_rich
from .errors import report
from .image import boot
from .loop import await_cell
from .patterns import compile_patterns
from .plotting import show_open_figures
from .script import begin_script, end_script
from .settings import configure
from .threads import end_background_work, raise_deadlock
from .tools import check_awaited
from .values import from_tagged, refuse_value, to_tagged

__all__ = [
    "await_cell",
    "begin_script",
    "boot",
    "check_awaited",
    "compile_patterns",
    "complete",
    "configure",
    "display_rich",
    "end_background_work",
    "end_script",
    "from_tagged",
    "raise_deadlock",
    "raise_failure",
    "refuse_value",
    "report",
    "show_open_figures",
    "to_tagged",
]
