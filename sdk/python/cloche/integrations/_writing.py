"""Writes a file as a program does, which is what these frameworks expect.

`files.write` puts a new file in the old one's place, so it would replace a link, and would not heed
the old file's permissions.
"""

import errno
import posixpath

from .._async_session import AsyncSession
from .._platform import guest_message
from .._result import Result

#: It starts a script. The programs and their messages are the image's, whatever the session sets.
PLAIN = "export PATH=/usr/bin:/bin LC_ALL=C; "
_SCRIPT = PLAIN + 'mkdir -p -- "$(dirname -- "$0")/." && exec tee -- "$0" >/dev/null'


def writer_of(path: str) -> list[str]:
    """The command that writes its input there."""
    return ["/bin/sh", "-c", _SCRIPT, posixpath.join(".", path)]


def check_transfer(done: Result, path: str) -> None:
    """Raises the error that the command's message names."""
    if done.status == "ok":
        return
    said = done.stderr.strip() or done.status
    codes = (code for code in errno.errorcode if said.endswith(f": {guest_message(code)}"))
    if code := errno.ETIMEDOUT if done.status == "timeout" else next(codes, None):
        raise OSError(code, guest_message(code), path)
    raise OSError(f"{path}: {said}")


async def write(session: AsyncSession, path: str, data: bytes | str, *before: str) -> None:
    """`before` is a command that runs the rest as another user."""
    check_transfer(await session.exec([*before, *writer_of(path)], stdin=data), path)
