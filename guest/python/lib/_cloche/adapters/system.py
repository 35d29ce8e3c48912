"""Answers for what ordinary programs ask of the system, and hints for what they cannot have."""

import errno
import math
import os
from contextlib import suppress
from typing import Any, NoReturn

import _cloche_native as native

from .. import hints
from ..settings import BASE_ENVIRONMENT, SITE_PACKAGES


def refuse_process(*args: object, **kwargs: object) -> NoReturn:
    raise hints.unsupported("start processes", hints.PROCESSES)


def _refuse_socket(*args: object, **kwargs: object) -> NoReturn:
    raise hints.unsupported("open sockets", hints.SOCKETS)


def adapt_os(module: Any) -> None:
    user_id = module.stat("/").st_uid
    module.getuid = module.geteuid = module.getgid = module.getegid = lambda: user_id
    module.getppid = lambda: 1
    module.getlogin = lambda: BASE_ENVIRONMENT["USER"]
    module.system = refuse_process
    module.kill = _kill
    module.get_terminal_size = _get_terminal_size
    module.sched_getaffinity = lambda pid: set(range(module.cpu_count()))


def _get_terminal_size(descriptor: int = 1, /) -> NoReturn:
    raise OSError(errno.ENOTTY, os.strerror(errno.ENOTTY))


def _kill(pid: int, number: int, /) -> None:
    """Send a signal to this process, which is the only one."""
    import signal

    if pid != os.getpid():
        raise hints.unsupported("signal other processes", hints.PROCESSES)
    if number == 0:
        return
    harmless = (signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH)
    if signal.getsignal(number) != signal.SIG_DFL:
        signal.raise_signal(number)
    elif number not in harmless:
        os._exit(128 + number)


def adapt_subprocess(subprocess: Any) -> None:
    subprocess.Popen.__init__ = refuse_process


def adapt_signal(signal: Any) -> None:
    def setitimer(which: int, seconds: float, interval: float = 0.0, /) -> tuple[float, float]:
        if which != signal.ITIMER_REAL:
            raise ValueError("only ITIMER_REAL is supported")
        return native.set_alarm(seconds, interval)

    signal.ITIMER_REAL = 0
    signal.setitimer = setitimer
    signal.alarm = lambda seconds: math.ceil(native.set_alarm(seconds, 0)[0])


def adapt_socket(socket: Any) -> None:
    def refuse_lookup(*args: object, **kwargs: object) -> NoReturn:
        raise hints.with_hint(
            socket.gaierror(-3, "this sandbox cannot look up hosts"), hints.SOCKETS
        )

    socket.socket.__init__ = socket.socketpair = _refuse_socket
    socket.getaddrinfo = socket.getnameinfo = refuse_lookup
    socket.gethostbyname = socket.gethostbyname_ex = socket.gethostbyaddr = refuse_lookup
    socket.gethostname = lambda: "localhost"
    socket.inet_ntoa = lambda packed: socket.inet_ntop(socket.AF_INET, packed)
    _add_ipv6_notation(socket)


def _add_ipv6_notation(socket: Any) -> None:
    """The interpreter is built without IPv6, and programs check addresses with these two."""
    plain_pack, plain_unpack = socket.inet_pton, socket.inet_ntop

    def inet_pton(family: int, text: str, /) -> Any:
        from ipaddress import IPv6Address

        if family != socket.AF_INET6:
            return plain_pack(family, text)
        with suppress(ValueError):
            if "%" not in text:
                return IPv6Address(text).packed
        raise OSError("illegal IP address string passed to inet_pton")

    def inet_ntop(family: int, packed: bytes, /) -> Any:
        from ipaddress import IPv6Address

        if family != socket.AF_INET6:
            return plain_unpack(family, packed)
        if len(packed) != 16:
            raise ValueError("invalid length of packed IP address string")
        return str(IPv6Address(bytes(packed)))

    socket.inet_pton, socket.inet_ntop = inet_pton, inet_ntop


def adapt_locale(locale: Any) -> None:
    """The C library takes any name and then keeps to C's rules, so a fallback would never run."""
    plain = locale._setlocale

    def setlocale(category: int, name: str | None = None, /) -> Any:
        # A name with a semicolon is one that a query has given, for several categories.
        if name and ";" not in name and name.partition(".")[0] not in ("C", "POSIX"):
            raise hints.with_hint(locale.Error("unsupported locale setting"), hints.LOCALES)
        return plain(category, name)

    locale._setlocale = setlocale


def adapt_zoneinfo(zoneinfo: Any) -> None:
    # Reading the package's files directly spares the import of importlib.resources.
    zoneinfo.reset_tzpath([f"{SITE_PACKAGES}/tzdata/zoneinfo"])


def adapt_logging(logging: Any) -> None:
    """`relativeCreated` would count from the day that the image was built."""

    class FirstRecord:
        def __rsub__(self, now: int) -> int:
            logging._startTime = now
            return 0

    logging._startTime = FirstRecord()
