"""What is said of an application's shapes: the values that were used, and what was not timed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pgweigh.model import Note, Usage

_NAMED = 10
_SHAPE_CHARACTERS, _VALUES_CHARACTERS = 70, 100


class Shares:
    """Of the application's logged time, or of its calls where the log has no durations."""

    def __init__(self, usages: Sequence[Usage]) -> None:
        self._timed = any(usage.seconds for usage in usages)
        self._whole = sum(map(self._weight, usages))

    def _weight(self, usage: Usage) -> float:
        return usage.seconds if self._timed else usage.calls

    def of(self, usages: Iterable[Usage]) -> float:
        return sum(map(self._weight, usages)) / self._whole

    def in_words(self, usages: Iterable[Usage]) -> str:
        share = self.of(usages)
        figure = "under 0.1%" if share < 0.0005 else f"{share:.1%}"
        return f"{figure} of the logged {'time' if self._timed else 'calls'}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def cut(text: str, width: int = _SHAPE_CHARACTERS) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def on_row(usage: Usage) -> str:
    text = f"{counted(usage.calls, 'call')}."
    if usage.values:
        values = "; ".join(cut(each, _VALUES_CHARACTERS) for each in usage.values)
        text += f" Values from {usage.values_from}: {values}."
    return text


def on_the_rest(usages: Sequence[Usage]) -> Iterator[Note]:
    shares, rest = Shares(usages), defaultdict[str, list[Usage]](list)
    unrun = sorted((usage for usage in usages if usage.reason), key=lambda u: not u.fails_on)
    for place, usage in enumerate(unrun):
        if place >= _NAMED:
            rest[usage.reason or ""].append(usage)
            continue
        why = ": ".join(filter(None, [usage.reason, usage.error and cut(usage.error, 200)]))
        text = f"Not run: {cut(usage.shape)} ({shares.in_words([usage])}), since {why}."
        yield Note(text, level="warning" if usage.fails_on else "info")
    for reason, own in rest.items():
        text = f"Not run: {counted(len(own), 'more shape')} ({shares.in_words(own)}). "
        text += f"For each, {reason}."
        hint = "To list every shape, run: pgweigh report RUN --format json"
        yield Note(text, level="warning" if own[0].fails_on else "info", hint=hint)
    untimed = [usage for usage in usages if not (usage.reason or usage.step)]
    if same := [usage for usage in untimed if not usage.plan_changed]:
        yield Note(
            f"Not timed: {counted(len(same), 'lighter shape')} with no change of plan "
            f"({shares.in_words(same)})."
        )
    if changed := [usage for usage in untimed if usage.plan_changed]:
        yield Note(
            f"Not timed: {counted(len(changed), 'more shape')} whose plan changed "
            f"({shares.in_words(changed)}).",
            hint='To time more shapes, raise "shapes" in a study file.',
            level="warning",
        )
