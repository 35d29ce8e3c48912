"""The built-ins that use files, with the arguments and exceptions that CPython gives them."""

import errno
import sys

import uerrno

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any


class _DescribedError(OSError):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.strerror = args[1] if len(args) > 1 else None
        self.filename = args[2] if len(args) > 2 else None

    def __str__(self) -> str:
        if self.strerror is None:
            return str(self.args[0]) if self.args else ""
        path = "" if self.filename is None else ": " + repr(self.filename)
        return f"[Errno {self.errno}] {self.strerror}{path}"


def error_class(name: str) -> type[OSError]:
    return type(name, (_DescribedError,), {})


TIMEOUT_ERROR = error_class("TimeoutError")
_OTHER_ERROR = error_class("OSError")
OS_ERRORS = {
    errno.EACCES: error_class("PermissionError"),
    errno.EEXIST: error_class("FileExistsError"),
    errno.EISDIR: error_class("IsADirectoryError"),
    errno.ENOENT: error_class("FileNotFoundError"),
    errno.ENOTDIR: error_class("NotADirectoryError"),
}
OS_ERRORS[errno.EPERM] = OS_ERRORS[errno.EACCES]


def os_error(wasi_code: int, description: str, path: str | None) -> OSError:
    code = getattr(errno, uerrno.errorcode.get(wasi_code, "EIO"))
    return OS_ERRORS.get(code, _OTHER_ERROR)(code, description, path)


def open_file(
    file: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
) -> IO[Any]:
    codec = (encoding or "utf8").lower().replace("-", "").replace("_", "")
    if codec not in ("utf8", "utf8sig", "ascii"):
        raise NotImplementedError(f"the encoding {encoding}")
    stream = _native.open_file(file, mode, newline is None)
    if codec == "utf8sig" and "r" in mode and stream.read(1) != "\ufeff":
        stream.seek(0)
    elif codec == "utf8sig" and "r" not in mode and stream.seek(0, 2) == 0:
        stream.write("\ufeff")
    return stream


def read_line(prompt: object = "") -> str:
    sys.stdout.write(str(prompt))
    line: str = sys.stdin.readline()
    if not line:
        raise EOFError("EOF when reading a line")
    return line.rstrip("\n")


def print_values(
    *values: object,
    sep: str | None = " ",
    end: str | None = "\n",
    file: IO[str] | None = None,
    flush: bool = False,
) -> None:
    """Unlike MicroPython's own, it takes `flush`, and writes a whole line at once."""
    text = (" " if sep is None else sep).join([str(value) for value in values])
    (sys.stdout if file is None else file).write(text + ("\n" if end is None else end))
