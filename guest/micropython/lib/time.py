"""Clocks and sleep. The time zone is UTC."""

from collections import namedtuple

import _native

_TICKS_PERIOD = 1 << 30

struct_time = namedtuple(
    "struct_time", "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst"
)
time_ns = _native.time_ns
monotonic_ns = perf_counter_ns = _native.monotonic_ns


def time() -> float:
    return time_ns() / 1e9


def monotonic() -> float:
    return monotonic_ns() / 1e9


perf_counter = monotonic


def sleep(seconds: float) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    _native.sleep(seconds)


def gmtime(seconds: float | None = None) -> struct_time:
    text = _native.format_time("%Y %m %d %H %M %S %u %j 0", time() if seconds is None else seconds)
    fields = [int(field, 10) for field in text.split()]
    fields[6] -= 1
    return struct_time(*fields)


localtime = gmtime


def mktime(moment: tuple[int, ...]) -> float:
    # Counting years from March puts the leap day last.
    year, month = divmod(moment[0] * 12 + moment[1] - 3, 12)
    days = year * 365 + year // 4 - year // 100 + year // 400 + (month * 153 + 2) // 5
    days += moment[2] - 719469
    return days * 86400.0 + moment[3] * 3600 + moment[4] * 60 + moment[5]


def strftime(pattern: str, moment: tuple[int, ...] | None = None) -> str:
    return _native.format_time(pattern, time() if moment is None else mktime(moment))


def sleep_ms(milliseconds: int) -> None:
    sleep(milliseconds / 1000)


def ticks_ms() -> int:
    return monotonic_ns() // 1_000_000 % _TICKS_PERIOD


def ticks_us() -> int:
    return monotonic_ns() // 1000 % _TICKS_PERIOD


def ticks_add(ticks: int, delta: int) -> int:
    return (ticks + delta) % _TICKS_PERIOD


def ticks_diff(later: int, earlier: int) -> int:
    return (later - earlier + _TICKS_PERIOD // 2) % _TICKS_PERIOD - _TICKS_PERIOD // 2
