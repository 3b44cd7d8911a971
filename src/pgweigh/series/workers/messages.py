"""What the process of a job tells the one that started it. It is JSON, since it may be forged."""

from __future__ import annotations

import json
import os
import re
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pgweigh.builds import CompileFailed, DoesNotApply
from pgweigh.engine.progress import Progress
from pgweigh.errors import BadInput, OutOfTime, PgweighError, RunFailed
from pgweigh.results import RunDirectory

_LONGEST = 8 << 20
_LONGEST_TEXT = 8000
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_ERRORS = {kind.__name__: kind for kind in (DoesNotApply, CompileFailed, OutOfTime, BadInput)}


class Relay(Progress):
    """The child's end, which it has as its standard input. It is sent pickles."""

    def __init__(self) -> None:
        self._connection, self._turn = Connection(os.dup(0)), threading.RLock()
        self.run: Path | None = None
        """Where the review is being saved. Once it is there, the builds are made."""
        self._is_measuring = False

    def tell(self, kind: str, *values: object) -> None:
        with self._turn:
            self._connection.send_bytes(json.dumps([kind, *values]).encode())

    def ask(self, kind: str, *values: object) -> Any:
        with self._turn:
            self.tell(kind, *values)
            return self._connection.recv()

    def say(self, text: str) -> None:
        self._note_stage()
        if not (self.run and str(self.run) in text):  # the user is spared a temporary path
            self.tell("say", text)

    def status(self, text: str, seconds_left: float | None = None) -> None:
        self._note_stage()
        self.tell("status", text, None if seconds_left is None else float(seconds_left))

    def _note_stage(self) -> None:
        if not self._is_measuring and self.run and RunDirectory.exists(self.run):
            self._is_measuring = True
            self.tell("stage", "measuring")


def receive(connection: Connection) -> list[Any] | None:
    """None once the other end has gone, or talks nonsense."""
    try:
        message = json.loads(connection.recv_bytes(_LONGEST))
    except (EOFError, OSError, ValueError, RecursionError):
        return None
    return message if isinstance(message, list) else None


def pass_on(message: list[Any], progress: Progress) -> None:
    match message:
        case ["say", str(text)]:
            progress.say(printable(text))
        case ["status", str(text), float() | None as left]:
            progress.status(printable(text), left)


def printable(text: str) -> str:
    """It must not be able to command the user's terminal."""
    return _CONTROL.sub("?", text[:_LONGEST_TEXT])


def fields_of(error: PgweighError) -> list[str | None]:
    name = next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), "RunFailed")
    return [name, error.message, error.detail, error.hint, error.where]


def error_of(fields: list[Any]) -> PgweighError:
    name, message, detail, hint, where = (printable(str(f or "")) for f in [*fields, *[""] * 5][:5])
    return _ERRORS.get(name, RunFailed)(message, detail or None, hint or None, where or None)
