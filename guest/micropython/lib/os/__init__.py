"""Files, folders and the environment."""

from ucollections import namedtuple

import _native

from . import path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

name = "posix"
sep = "/"
linesep = "\n"
environ: dict[str, str] = {}
stat_result = namedtuple(
    "stat_result",
    "st_mode st_ino st_dev st_nlink st_uid st_gid st_size st_atime st_mtime st_ctime",
)

chdir = _native.chdir
getcwd = _native.getcwd
getenv = environ.get
remove = unlink = _native.unlink
rename = replace = _native.rename
rmdir = _native.rmdir
urandom = _native.urandom
write = _native.write


def stat(file: str) -> object:
    return stat_result(*_native.stat(file))


def listdir(folder: str = ".") -> list[str]:
    return _native.listdir(folder)


def mkdir(folder: str, mode: int = 0o777) -> None:
    _native.mkdir(folder)


def makedirs(folder: str, mode: int = 0o777, exist_ok: bool = False) -> None:
    parent = path.dirname(folder.rstrip("/"))
    if parent and not path.exists(parent):
        makedirs(parent, exist_ok=True)
    if not (exist_ok and path.isdir(folder)):
        mkdir(folder)


def walk(top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    folders: list[str] = []
    files: list[str] = []
    for entry in listdir(top):
        (folders if path.isdir(path.join(top, entry)) else files).append(entry)
    yield top, folders, files
    for folder in folders:
        yield from walk(path.join(top, folder))
