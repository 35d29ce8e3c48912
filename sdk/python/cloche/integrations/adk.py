"""Google's Agent Development Kit: a code executor."""

import base64
import hashlib
import threading
from typing import Any, cast

from .._errors import FileError
from .._options import Options
from .._result import Result
from .._session import Session
from ._shared import Conversations, failure, for_cells, images, joined, needs

with needs("adk"):
    from google.adk.agents.invocation_context import InvocationContext
    from google.adk.code_executors import BaseCodeExecutor
    from google.adk.code_executors.code_execution_utils import (
        CodeExecutionInput,
        CodeExecutionResult,
        File,
    )
    from pydantic import PrivateAttr

__all__ = ["ClocheCodeExecutor"]

#: One call's artifacts are all in memory at once, so no more are taken once they have this size.
_MOST_ARTIFACT_BYTES = 64 << 20


class _Sandbox:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._session: Session | None = None
        #: ADK sends each input with every call, and that must not undo the code's changes to it.
        self._inputs: set[tuple[str, bytes]] = set()
        self._pictures = 0

    def close(self) -> None:
        if self._session:
            self._session.close()

    def run(
        self, given: CodeExecutionInput, timeout: int | None, saves: bool
    ) -> CodeExecutionResult:
        with self._lock:
            session = self._session = self._session or Session(**self._options)
            for file in given.input_files:
                content = file.content
                content = base64.b64decode(content) if isinstance(content, str) else content
                if (known := (file.name, hashlib.sha256(content).digest())) not in self._inputs:
                    session.files.write(file.name, content)
                    self._inputs.add(known)
            result = session.run(given.code, timeout=timeout)
            if result.state == "lost":
                self._inputs.clear()
            files, notes = self._artifacts(session, result) if saves else ([], [])
        output = joined(result.stdout, result.stderr, result.text, *notes)
        # To ADK anything in stderr is a failure, and it then shows the model nothing else.
        errors = "" if result.status == "ok" else joined(output, failure(result)) or "[error]"
        return CodeExecutionResult(output, errors, files, result.exit_code)

    def _artifacts(self, session: Session, result: Result) -> tuple[list[File], list[str]]:
        files, notes, room = [], [], _MOST_ARTIFACT_BYTES
        for kind, data in images(result):
            self._pictures += 1
            files.append(File(f"figure_{self._pictures}.{kind.removeprefix('image/')}", data, kind))
        for change in result.files:
            # In ADK's names this prefix reaches the user's other sessions.
            if change.change == "removed" or change.path.startswith("user:"):
                continue
            try:
                if change.size <= room:
                    files.append(
                        File(change.path, session.files.read(change.path), change.mime_type)
                    )
                    room -= len(files[-1].content)
                else:
                    notes.append(f"[{change.path} is too large to be saved as an artifact.]")
            except FileError as problem:
                notes.append(f"[No artifact was saved: {problem}]")
        return files, notes


class ClocheCodeExecutor(BaseCodeExecutor):
    """It takes the fields of `BaseCodeExecutor` and the keywords of `Session`.

    With `stateful`, which is the default, each of the last `max_sessions` sessions of ADK keeps its
    variables and files. Charts and changed files become artifacts if the runner can store those.
    """

    stateful: bool = True
    _options: Options = PrivateAttr()
    _sandboxes: Conversations[_Sandbox] = PrivateAttr()

    def __init__(self, *, max_sessions: int = 1000, **keywords: Any) -> None:
        fields = {
            key: keywords.pop(key) for key in type(self).model_fields.keys() & keywords.keys()
        }
        super().__init__(**fields)
        options = self._options = for_cells(cast(Options, keywords))
        self._sandboxes = Conversations(lambda: _Sandbox(options), max_sessions)

    def execute_code(
        self, invocation_context: InvocationContext, code_execution_input: CodeExecutionInput
    ) -> CodeExecutionResult:
        saves = invocation_context is None or invocation_context.artifact_service is not None
        key = code_execution_input.execution_id
        sandbox = self._sandboxes.of(key) if self.stateful and key else _Sandbox(self._options)
        try:
            return sandbox.run(code_execution_input, self.timeout_seconds, saves)
        finally:
            if not (self.stateful and key):
                sandbox.close()

    def close(self) -> None:
        """Ends every sandbox. Later calls start afresh."""
        for sandbox in self._sandboxes.take_all():
            sandbox.close()
