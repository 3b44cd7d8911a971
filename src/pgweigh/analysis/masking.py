"""A run's manifest and records, fit to be shown to others."""

from __future__ import annotations

import contextlib
import dataclasses
import shlex
from collections.abc import Callable
from typing import Any

from pgweigh.model import Outline, RunData
from pgweigh.passwords import Passwords, names_a_password

Edit = Callable[[str, str], str]
"""Gets a text and the name of the field that holds it."""
_OWN_NAMES = ("sql", "titles", "scripts", "workloads", "stacks", "reaches", "changed_functions")
"""The keys of these are not the names of settings or variables."""


def masked_run(
    data: RunData, passwords: Passwords | None = None, edit: Edit = lambda text, _: text
) -> RunData:
    """Without passwords, and with `edit` applied to every text."""
    masker = _Masker(passwords or Passwords(), edit)
    for record in data.records:
        if isinstance(record, Outline):
            masker.relabel(record)
    masked: RunData = masker.walk(data, "")
    return masked


class _Masker:
    def __init__(self, passwords: Passwords, edit: Edit) -> None:
        self._passwords = passwords
        self._edit = edit
        self._labels: dict[str, str] = {}
        self._done: dict[tuple[str, str], str] = {}

    def relabel(self, outline: Outline) -> None:
        """A label that was cut short may hold a password, and lack the word that tells."""
        for label, title in outline.titles.items():
            whole = self._edit(self._passwords.masked(title), "step")
            if whole != title and label not in self._labels:
                taken = whole in self._labels.values()
                self._labels[label] = f"{whole} #{len(self._labels) + 1}" if taken else whole

    def walk(self, value: Any, key: str) -> Any:
        if isinstance(value, str):
            if (value, key) not in self._done:
                self._done[value, key] = self._text(value, key)
            return self._done[value, key]
        if isinstance(value, dict):
            return {
                self.walk(name, ""): self.walk(part, key)
                if key in _OWN_NAMES
                else self._named(name, part)
                for name, part in value.items()
            }
        if key == "params":
            return tuple((name, self._named(name, part)) for name, part in value)
        if isinstance(value, tuple | list):
            options = (each if str(each).startswith("--") else "" for each in ("", *value))
            return type(value)(
                self._named(option, part) if names_a_password(option) else self.walk(part, key)
                for option, part in zip(options, value, strict=False)
            )
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return type(value)(**{name: self.walk(v, name) for name, v in vars(value).items()})
        return value

    def _named(self, name: str, value: Any) -> Any:
        if not names_a_password(name) or isinstance(value, dict | bool | None):
            return self.walk(value, name)
        if isinstance(value, tuple | list):
            return type(value)(self._named(name, each) for each in value)
        return self._passwords.mask(str(value))

    def _text(self, text: str, key: str) -> str:
        if key == "command":
            with contextlib.suppress(ValueError):
                words = shlex.split(text)  # the shell's quotes would hide those of SQL
                masked = [self._passwords.masked(word) for word in words]
                edited = [self._edit(word, key) for word in masked]
                return text if edited == words else shlex.join(edited)
        for label, whole in self._labels.items():
            text = text.replace(label, whole)
        return self._edit(self._passwords.masked(text), key)
