"""Answers for what ordinary programs ask of the system, and hints for what they cannot have."""

import math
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
