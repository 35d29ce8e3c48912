"""This machine's trees to and from the streams of docs/reference/rpc.md.

It goes by paths, since Windows cannot open a name within a folder's descriptor. Below the top,
neither way follows a link.
"""

import contextlib
import errno
import ntpath
import os
import re
import stat
import struct
import sys
import uuid
from collections.abc import Generator, Iterator
from typing import NamedTuple, TypeAlias

from cloche._errors import request_error
from cloche._platform import decode_path, encode_path

_FOLDER, _FILE, _LINK, _PIPE, _DATA, _CLOSE = 1, 2, 3, 4, 16, 17
#: The size of the payload, the type, and the size of the name.
_HEADER = struct.Struct("<III")
#: The mode, the seconds and nanoseconds of the last change, and the size.
_STATUS = struct.Struct("<I12xqqQ")
_OFFSET = struct.Struct("<Q")
_PIECE = 256 << 10
#: Each level takes two of Python's frames.
_DEEPEST = 256
_BILLION = 10**9
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[\d¹²³]) *(\..*)?", re.I | re.S)


class _Record(NamedTuple):
    kind: int
    name_size: int
    payload: bytes


class _Entry(NamedTuple):
    kind: int
    mode: int
    modified: int
    size: int
    name: str
    target: str


#: It is sent one record after another.
_Taker: TypeAlias = Generator[None, _Record, None]


@contextlib.contextmanager
def _on_files() -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        where = f"{problem.filename2 or problem.filename!r}: " if problem.filename else ""
        raise request_error("files.", problem.errno, f"{where}{problem.strerror}") from None
    except (ValueError, OverflowError, RecursionError, struct.error) as problem:
        raise request_error("files.", errno.EINVAL, f"cannot copy the files: {problem}") from None


def _is_link(status: os.stat_result) -> bool:
    """Windows shows a junction as a folder."""
    is_junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003
    return stat.S_ISLNK(status.st_mode) or is_junction


def _record(kind: int, name_size: int = 0, payload: bytes = b"") -> bytes:
    return _HEADER.pack(len(payload), kind, name_size) + payload


def _entry_record(kind: int, name: str, status: os.stat_result, target: str = "") -> bytes:
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform == "win32":  # It says that everybody may write, whoever may.
        mode, target = mode & ~0o022, target.replace("\\", "/")
    size = status.st_size if kind == _FILE else 0
    fields = _STATUS.pack(mode, *divmod(status.st_mtime_ns, _BILLION), size)
    return _record(kind, len(encode_path(name)), fields + encode_path(name + target))


def _records_of(path: str, name: str = "") -> Generator[bytes, None, None]:
    """Sockets and devices are left out, and so is what vanishes meanwhile."""
    try:
        status = os.stat(path, follow_symlinks=not name)
    except FileNotFoundError:
        if name:
            return
        raise
    if _is_link(status):
        yield _entry_record(_LINK, name, status, os.readlink(path))
    elif stat.S_ISDIR(status.st_mode):
        yield _entry_record(_FOLDER, name, status)
        for child in sorted(os.listdir(path)):
            yield from _records_of(os.path.join(path, child), child)
        yield _record(_CLOSE)
    elif stat.S_ISREG(status.st_mode):
        yield _entry_record(_FILE, name, status)
        yield from _data_of(path, status.st_size)
        yield _record(_CLOSE)
    elif stat.S_ISFIFO(status.st_mode):
        yield _entry_record(_PIPE, name, status)
    elif not name:
        raise OSError(errno.EINVAL, "it is neither a file nor a folder", path)


def _data_of(path: str, size: int) -> Iterator[bytes]:
    with open(path, "rb") as file:
        for offset in range(0, size, _PIECE):
            wanted = min(_PIECE, size - offset)
            if len(data := file.read(wanted)) < wanted:
                raise OSError(errno.EAGAIN, "it shrank while it was read", path)
            if data != bytes(wanted):  # What is left out is a hole.
                yield _record(_DATA, 0, _OFFSET.pack(offset) + data)


class TreeReader:
    def __init__(self, path: bytes) -> None:
        self._records = _records_of(decode_path(path))

    def read(self) -> bytes:
        """Empty at the end. It joins small records, so that each does not cost a request."""
        piece = bytearray()
        with _on_files():
            while len(piece) < _PIECE and (record := next(self._records, None)):
                piece += record
        return bytes(piece)

    def close(self) -> None:
        self._records.close()


def _malformed(how: str = "is malformed") -> OSError:
    return OSError(errno.EIO, f"the stream of files {how}")


def is_plain_name(name: str, on_windows: bool = sys.platform == "win32") -> bool:
    """Whether it can only mean one new entry of a folder."""
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        return False
    is_special = ntpath.sep in name or ":" in name or name[-1] in ". " or _DEVICE.fullmatch(name)
    return not (on_windows and is_special)


def _entry(record: _Record) -> _Entry:
    end = _STATUS.size + record.name_size
    if record.kind not in (_FOLDER, _FILE, _LINK, _PIPE) or len(record.payload) < end:
        raise _malformed()
    mode, seconds, nanoseconds, size = _STATUS.unpack_from(record.payload)
    name, target = map(decode_path, (record.payload[_STATUS.size : end], record.payload[end:]))
    return _Entry(record.kind, mode & 0o777, seconds * _BILLION + nanoseconds, size, name, target)


def _set_status(path: str, entry: _Entry) -> None:
    os.utime(path, ns=(entry.modified, entry.modified))
    os.chmod(path, entry.mode)


def _write_file(path: str, entry: _Entry) -> _Taker:
    """Always a new file, since an old name may be a link. It takes that name once it is whole."""
    temporary = os.path.join(os.path.dirname(path), f".cloche-{uuid.uuid4().hex}")
    try:
        with open(temporary, "xb", opener=lambda name, how: os.open(name, how, 0o600)) as file:
            while (record := (yield)).kind == _DATA:
                (offset,) = _OFFSET.unpack_from(record.payload)
                if offset + len(data := record.payload[_OFFSET.size :]) > entry.size:
                    raise _malformed("has data outside a file")
                file.seek(offset)
                file.write(data)
            if record.kind != _CLOSE:
                raise _malformed()
            file.truncate(entry.size)
        _set_status(temporary, entry)
        _make_replaceable(path)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            _make_replaceable(temporary)
            os.unlink(temporary)
        raise


def _make_replaceable(path: str) -> None:
    """Windows neither replaces nor removes a file that is read-only, such as git's objects."""
    if sys.platform == "win32" and os.path.isfile(path) and not os.path.islink(path):
        os.chmod(path, stat.S_IWRITE)


def _write_entry(path: str, entry: _Entry, depth: int) -> _Taker:
    """`path` leads through folders that are known to be no links. Its own end is not followed."""
    if entry.kind == _FILE:
        yield from _write_file(path, entry)
        return
    old = os.lstat(path) if os.path.lexists(path) else None
    if old and entry.kind == _FOLDER and stat.S_ISDIR(old.st_mode) and not _is_link(old):
        os.chmod(path, old.st_mode | stat.S_IRWXU)
    else:
        if old:
            _make_replaceable(path)
            os.unlink(path)
        _create(path, entry)
    if entry.kind == _FOLDER:
        yield from _fill(path, depth + 1)
        _set_status(path, entry)


def _create(path: str, entry: _Entry) -> None:
    if entry.kind == _FOLDER:
        os.mkdir(path)
    elif entry.kind == _LINK:
        os.symlink(entry.target.replace("/", os.sep), path)
        if os.utime in os.supports_follow_symlinks:
            os.utime(path, ns=(entry.modified, entry.modified), follow_symlinks=False)
    elif sys.platform != "win32":
        os.mkfifo(path, entry.mode)


def _fill(folder: str, depth: int) -> _Taker:
    if depth > _DEEPEST:
        raise _malformed("nests too deep")
    while (record := (yield)).kind != _CLOSE:
        entry = _entry(record)
        if not is_plain_name(entry.name):
            raise _malformed(f"has the name {entry.name!r}, which is no plain name here")
        yield from _write_entry(os.path.join(folder, entry.name), entry, depth)


def _write_top(path: str, name: str) -> _Taker:
    top = _entry((yield))
    is_folder = os.path.isdir(path)
    if not path:
        raise OSError(errno.ENOENT, "the path is empty")
    if is_folder and os.path.islink(path):
        raise OSError(errno.ELOOP, "it is a link; end it with '/' to write where it leads", path)
    if top.kind == _FOLDER:
        if not is_folder and os.path.exists(path):
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
        os.makedirs(path, exist_ok=True)
        yield from _fill(path, 1)
        if not is_folder:  # One that was there is the caller's, and keeps its mode.
            _set_status(path, top)
        return
    if is_folder or not os.path.basename(path):
        if not is_plain_name(name):
            raise OSError(errno.EINVAL, f"{name!r} is no plain name here", path)
        path = os.path.join(path, name)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    yield from _write_entry(path, top, 0)


class TreeWriter:
    """`source` is the path in the sandbox, which names a single file if `path` is a folder."""

    def __init__(self, path: bytes, source: bytes) -> None:
        self._taker = _write_top(decode_path(path), decode_path(source).rpartition("/")[2])
        next(self._taker)
        self._unread = bytearray()
        self._is_whole = False

    def write(self, data: bytes, /) -> None:
        self._unread += data
        with _on_files():
            while len(self._unread) >= _HEADER.size:
                size, kind, name_size = _HEADER.unpack_from(self._unread)
                if self._is_whole or size > _OFFSET.size + _PIECE:
                    raise _malformed()
                if len(self._unread) < (end := _HEADER.size + size):
                    return
                record = _Record(kind, name_size, bytes(self._unread[_HEADER.size : end]))
                del self._unread[:end]
                try:
                    self._taker.send(record)
                except StopIteration:
                    self._is_whole = True

    def finish(self) -> None:
        with _on_files():
            if self._unread or not self._is_whole:
                raise _malformed("is cut short")

    def close(self) -> None:
        self._taker.close()


read_tree, write_tree = TreeReader, TreeWriter
