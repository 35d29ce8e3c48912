"""The built-ins that the guest adds or replaces. `dir(builtins)` leaves them out."""

import sys

from . import calls, files, methods, values

ADDED_BUILTINS: dict[str, object] = {
    "ConnectionError": files.error_class("ConnectionError"),
    "ModuleNotFoundError": ImportError,
    "Opaque": values.Opaque,
    "TimeoutError": files.TIMEOUT_ERROR,
    "ToolError": calls.ToolError,
    "exit": sys.exit,
    "format": methods.format_value,
    "input": files.read_line,
    "print": files.print_values,
}
ADDED_BUILTINS.update({kind.__name__: kind for kind in files.OS_ERRORS.values()})
