"""The open `\\if` blocks, and which of their branches are known not to run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from pgweigh.script import meta


class Skipped(IntEnum):
    """Why a branch cannot run."""

    NO = 0
    BY_VARIABLE = 1
    ALWAYS = 2


@dataclass
class Block:
    values_before: dict[str, str]
    changed: set[str] = field(default_factory=set)
    """The variables that any of its branches set."""
    decided: bool = True
    """Whether all of its conditions so far are known."""
    skipped: Skipped = Skipped.NO
    _rest: Skipped = Skipped.NO

    def enter(self, condition: str, given: Mapping[str, str]) -> None:
        """Begins a branch. Only literals and the user's variables count: the script's own may
        change when a step is repeated."""
        self.skipped = self._rest
        if self._rest:
            return
        defined = re.fullmatch(r":\{\?(\w+)\}", condition)
        words = ["on"] if defined and defined[1] in given else meta.arguments(condition, given)
        value = meta.parse_boolean(words[0] or "") if len(words) == 1 else None
        reason = Skipped.BY_VARIABLE if ":" in condition else Skipped.ALWAYS
        if value is None:
            self.decided = False
        elif value:
            self._rest = reason
        else:
            self.skipped = reason
