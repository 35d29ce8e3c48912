"""Inspect AI: the sandbox type "cloche"."""

import contextlib
import errno
import os
import posixpath
import re
import uuid
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self, cast, overload

from .._async_session import AsyncSession
from .._errors import Error
from .._options import Options
from ._shared import checked, for_commands, needs
from ._writing import PLAIN, check_transfer, write

with needs("inspect_ai"):
    import anyio
    from inspect_ai.util import (
        ExecResult,
        OutputLimitExceededError,
        SandboxEnvironment,
        SandboxEnvironmentLimits,
        SandboxTimeoutError,
        SandboxUnavailableError,
        SandboxUserUnsupportedError,
        sandboxenv,
    )
    from pydantic import BaseModel, ConfigDict, model_validator

__all__ = ["ClocheConfig", "ClocheSandboxEnvironment"]

# The default image has no useradd.
_ADD_USER = """
set -e
if ! getent passwd "$1" >/dev/null; then
  id=1000
  while getent passwd $id >/dev/null || getent group $id >/dev/null; do id=$((id + 1)); done
  echo "$1:*:$id:$id::/home/$1:/bin/bash" >>/etc/passwd
  echo "$1:*:$id:" >>/etc/group
  mkdir -p "/home/$1"
  chown $id:$id "/home/$1"
fi
mountpoint -q /work || chown "$1": /work
"""


class ClocheConfig(BaseModel):
    """The keywords of `Session`, and the default `user` of the gvisor and vm tiers."""

    model_config = ConfigDict(frozen=True, extra="allow")
    user: str = "user"

    def __init__(self, *, user: str = "user", **options: Any) -> None:
        super().__init__(user=user, **options)

    def __hash__(self) -> int:
        return hash((self.user, frozenset(self.model_extra or ())))

    @model_validator(mode="after")
    def _check(self) -> Self:
        options = checked(cast(Options, self.model_extra))
        if private := options.keys() & {"api_key", "secrets", "tools", "name"}:
            raise Error(f"{min(private)}: not for a config, which is logged and shared by samples")
        if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,31}", self.user):
            raise Error(f"user: {self.user!r} is not the name of a user")
        return self


class _Account(NamedTuple):
    name: str
    uid: str
    gid: str
    home: str


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except Error as problem:
        if isinstance(problem, OSError):
            raise
        raise SandboxUnavailableError(str(problem)) from problem


@sandboxenv(name="cloche")
class ClocheSandboxEnvironment(SandboxEnvironment):
    """Each sample has a session of its own. Its config is a `ClocheConfig`, or a tier's name."""

    def __init__(self, session: AsyncSession) -> None:
        super().__init__()
        self.session = session
        #: Who the session's own commands are, and who this environment's are by default.
        self._own = self._default = _Account("", "", "", "")

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> ClocheConfig:
        return ClocheConfig(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: BaseModel | str | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if not isinstance(config, BaseModel):
            config = ClocheConfig(tier=config or "jail")
        if not isinstance(config, ClocheConfig):
            raise Error(f"expected a ClocheConfig or a tier, not {type(config).__name__}")
        options = cast(Options, dict(config.model_extra or {}))
        if not options.get("url"):
            options.setdefault("max_output", SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE)
        made = cls(AsyncSession(**for_commands(options)))
        try:
            await made._find_users(config.user)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await made.session.close()
            raise
        return {"default": made}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: BaseModel | str | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(ClocheSandboxEnvironment).session.close()

    async def _find_users(self, default: str) -> None:
        said = await self.session.exec(["/bin/sh", "-c", "id -un; id -u"])
        if len(own := said.stdout.split()) != 2:
            raise SandboxUnavailableError(f"cannot tell the sandbox's user: {said.stderr}")
        self._own = self._default = _Account(own[0], own[1], "", "")
        if self._own.uid == "0" and default != self._own.name:
            added = await self.session.exec(["/bin/sh", "-c", _ADD_USER, "sh", default])
            if added.status != "ok":
                raise SandboxUnavailableError(f"cannot add the user {default}: {added.stderr}")
        self._default = await self._account(default)

    async def _account(self, user: str | None) -> _Account:
        for known in (self._default, self._own):
            if user in (None, known.name, known.uid):
                return known
        if self._own.uid != "0":
            raise SandboxUserUnsupportedError(
                f"the jail's only user is {self._own.name}; {user!r} needs the gvisor or vm tier"
            )
        with _reaching():
            found = await self.session.exec(["/usr/bin/getent", "passwd", "--", str(user)])
        if len(fields := found.stdout.split(":")) != 7:
            raise SandboxUserUnsupportedError(f"the sandbox has no user {user!r}")
        return _Account(fields[0], fields[2], fields[3], fields[5])

    def _as(self, account: _Account) -> list[str]:
        """What goes before a command. The paths are absolute, as Inspect requires."""
        if account.uid == self._own.uid:
            return []
        ids = [f"--reuid={account.uid}", f"--regid={account.gid}", "--init-groups"]
        return ["/usr/bin/setpriv", *ids, "--"]

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        account = await self._account(user)
        if before := self._as(account):
            env = {
                "HOME": account.home,
                "USER": account.name,
                "LOGNAME": account.name,
                **(env or {}),
            }
        with _reaching():
            done = await self.session.exec(
                [*before, *cmd], cwd=cwd, env=env, stdin=input or b"", timeout=timeout
            )
        why = done.error.message if done.error else ""
        if "files" in done.lost:
            raise SandboxUnavailableError(why)
        if done.status == "timeout":
            raise SandboxTimeoutError(why, done.stdout + done.stderr, reason="command")
        if done.truncated:
            limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
            raise OutputLimitExceededError(limit, done.stdout + done.stderr)
        never_ran = (
            done.stderr.startswith("setpriv: ")
            if before
            else done.error and done.error.name == "OSError"
        )
        if done.exit_code == 126 and never_ran and os.strerror(errno.EACCES) in done.stderr:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(done.status == "ok", done.exit_code, done.stdout, done.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        before = self._as(await self._account(user))
        with _reaching():
            await write(self.session, file, contents, *before)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...
    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...
    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        before = self._as(await self._account(user))
        with _reaching():
            status = None if before else await self.session.files.stat(file)
            if status and status.type != "symlink":
                data = await self.session.files.read(file) if status.size <= limit else None
            else:
                data = await self._read_start(before, file, limit + 1)
        if data is None or len(data) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data

    async def _read_start(self, before: list[str], file: str, count: int) -> bytes:
        """A command's output is text, so the bytes go through a private file."""
        copy = f"/tmp/.cloche-{uuid.uuid4().hex}"
        into_copy = ["/bin/sh", "-Cc", PLAIN + 'umask 077; exec "$@" >"$0"', copy]
        path = posixpath.join(".", file)
        try:
            command = [*into_copy, *before, "head", "-c", str(count), path]
            check_transfer(await self.session.exec(command), file)
            return await self.session.files.read(copy)
        finally:
            with anyio.CancelScope(shield=True), contextlib.suppress(Error):
                await self.session.files.remove(copy)
