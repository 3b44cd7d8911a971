"""Finds the notes that belong to a result."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from pgweigh.model import Note


class NoteIndex:
    def __init__(self, notes: Iterable[Note]) -> None:
        self._unused = dict.fromkeys(notes)
        self._by_step: dict[str | None, list[Note]] = defaultdict(list)
        for note in self._unused:
            self._by_step[note.step].append(note)

    def matching(self, step: str, metric: str, builds: tuple[str, str]) -> list[Note]:
        found = [
            note
            for note in (*self._by_step.get(None, ()), *self._by_step.get(step, ()))
            if note.metric in (None, metric) and note.build in (None, *builds)
        ]
        for note in found:
            self._unused.pop(note, None)
        return found

    def unused(self) -> list[Note]:
        """Those that no result has matched; they must be shown somewhere else."""
        return list(self._unused)


def wording(note: Note) -> str:
    """The note's text, which names its build if it has one."""
    if note.build is None or re.search(rf"(?<![\w.+]){re.escape(note.build)}(?![\w+])", note.text):
        return note.text
    return f"{note.build}: {note.text}"


def texts(notes: Iterable[Note]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(wording(note) for note in notes if note.text))


def hints(notes: Iterable[Note]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note.hint for note in notes if note.hint))


def loud_texts(notes: Iterable[Note]) -> tuple[str, ...]:
    return texts(note for note in notes if note.level != "info")


def listed(names: Iterable[object], most: int = 6) -> str:
    """`a, b and c`, or the first few and a count of the rest."""
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
