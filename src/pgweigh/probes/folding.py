"""From the text of `perf script` to folded stacks. Pure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

Stack = tuple[str, ...]
"""The outermost frame first."""

KERNEL = "[kernel]"
GAP = "[truncated]"
_ROOTS = ("main", "PostmasterMain")
_KERNEL_ADDRESSES = 1 << 63
_FRAME = re.compile(r"^\s+([0-9a-f]+) (.*) \((.*)\)$")
_LOST = re.compile(r"PERF_RECORD_LOST lost (\d+)")


@dataclass
class Samples:
    stacks: Counter[Stack] = field(default_factory=Counter)
    lost: int = 0

    def add(self, script: str, leave_out: Collection[int] = ()) -> None:
        """`script` has the fields pid, ip, sym and dso. `leave_out` names processes."""
        self.lost += sum(map(int, _LOST.findall(script)))
        for pid, frames in _samples(script):
            if pid not in leave_out:
                self.stacks[_stack(frames)] += 1

    def share_truncated(self) -> float:
        cut = sum(count for stack, count in self.stacks.items() if not _is_whole(stack))
        return cut / (self.stacks.total() or 1)

    def share_in(self, name: str) -> float:
        own = sum(count for stack, count in self.stacks.items() if stack[-1] == name)
        return own / (self.stacks.total() or 1)

    def folded(self) -> dict[str, int]:
        """A stack that was cut short gets the callers that all whole ones agree on.

        Without them, a function would seem to get cheaper when its callees' stacks get deeper.
        """
        callers: dict[str, Stack] = {}
        for stack in filter(_is_whole, self.stacks):
            for name in set(stack):
                path = stack[: stack.index(name)]
                callers[name] = _common_start(callers.get(name, path), path)
        folded: Counter[str] = Counter()
        for stack, count in self.stacks.items():
            whole = stack if _is_whole(stack) else (*callers.get(stack[0], ()), GAP, *stack)
            folded[";".join(whole)] += count
        return dict(folded)


def _samples(script: str) -> Iterator[tuple[int, list[str]]]:
    pid, frames = None, list[str]()
    for line in [*script.splitlines(), ""]:
        if frame := _FRAME.match(line):
            if (name := _name(int(frame[1], 16), frame[2], frame[3])) is not None:
                frames.append(name)
            continue
        if pid is not None:
            yield pid, frames
        pid, frames = int(line) if line.strip().isdigit() else None, []


def _name(address: int, symbol: str, file: str) -> str | None:
    if address == (1 << 64) - 1:
        return None  # the unwinder's mark for having given up
    if address >= _KERNEL_ADDRESSES:
        return KERNEL
    if symbol == "[unknown]":
        return f"[{PurePath(file).name.strip('[]')}]"
    # The part after @ is a symbol's version, or "plt".
    return symbol.partition("@")[0].replace(";", ":") or "[unknown]"


def _stack(innermost_first: list[str]) -> Stack:
    frames: list[str] = []
    for name in reversed(innermost_first):
        if not (name.startswith("[") and frames[-1:] == [name]):
            frames.append(name)
    start = frames.index("main") if "main" in frames else 0
    return tuple(frames[start:]) or ("[unknown]",)


def _is_whole(stack: Stack) -> bool:
    return any(root in stack for root in _ROOTS)


def _common_start(one: Stack, other: Stack) -> Stack:
    for depth, (a, b) in enumerate(zip(one, other, strict=False)):
        if a != b:
            return one[:depth]
    return one[: len(other)]
