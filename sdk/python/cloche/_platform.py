"""What differs between the systems that a client runs on. A sandbox is always Linux."""

import errno
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from socket import socket

#: As Linux numbers them, from 1.
_SIGNALS = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
    "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
SIGKILL = 9
#: Those that macOS or Windows words otherwise.
_MESSAGES = {
    errno.EDQUOT: "Disk quota exceeded",
    errno.ELOOP: "Too many levels of symbolic links",
    errno.ENAMETOOLONG: "File name too long",
}
# A server that has vanished is noticed within about a minute. macOS has its own name for the first.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


def guest_signal(signal: int) -> int:
    """A member of `signal.Signals` goes by its name, and a plain number is Linux's."""
    name, names = getattr(signal, "name", "").removeprefix("SIG"), _SIGNALS.split()
    return names.index(name) + 1 if name in names else int(signal)


def guest_message(code: int) -> str:
    """What a program in the sandbox prints for this system's error `code`."""
    return _MESSAGES.get(code) or os.strerror(code)


def encode_path(path: str | bytes | os.PathLike[str]) -> bytes:
    if sys.platform == "win32":
        # Windows takes a slash too, but to a guest a backslash is part of a name.
        text = path.as_posix() if hasattr(path, "as_posix") else os.fspath(path)
        return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return os.fsencode(path)


def decode_path(path: str | bytes) -> str:
    if sys.platform == "win32" and isinstance(path, bytes):
        return path.decode(errors="surrogateescape")
    return os.fsdecode(path)


def after_fork(in_child: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=in_child)


def keep_alive(connection: "socket") -> None:
    import socket  # Only a session on a server pays for it.

    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
