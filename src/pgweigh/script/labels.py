"""Short, unique names for rows."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix

WIDTH = 60
_TAG_WIDTH = 38
_DOTS = "..."


def unique_labels(rows: Sequence[tuple[str, str]]) -> list[str]:
    """A label for each (text, tag). The tag tells apart rows that have the same text."""
    tags = [f" [{_cut(_one_line(tag), _TAG_WIDTH)}]" if tag else "" for _, tag in rows]
    texts = [_one_line(text) for text, _ in rows]
    short = {width: _shorten(set(texts), width) for width in {WIDTH - len(tag) for tag in tags}}
    wanted = [short[WIDTH - len(tag)][text] + tag for text, tag in zip(texts, tags, strict=True)]
    labels: dict[str, None] = {}
    reserved = set(wanted)
    for label, text, tag in zip(wanted, texts, tags, strict=True):
        count = 1
        while label in labels or (count > 1 and label in reserved):
            count += 1
            suffix = f"{tag} #{count}"
            label = _cut(short[WIDTH - len(tag)][text], WIDTH - len(suffix)) + suffix
        labels[label] = None
    return list(labels)


def whole_label(label: str, text: str, tag: str) -> str:
    """A label from `unique_labels`, with nothing cut from its text or tag."""
    number = re.search(r" #\d+$", label) if not text.endswith(label[-3:]) or tag else None
    return _one_line(text) + f" [{_one_line(tag)}]" * bool(tag) + (number[0] if number else "")


def _one_line(text: str) -> str:
    folded = " ".join(text.split())
    return (
        folded if folded.isprintable() else "".join(c if c.isprintable() else "?" for c in folded)
    )


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - len(_DOTS)].rstrip() + _DOTS


def _shorten(texts: set[str], width: int) -> dict[str, str]:
    """Cuts each text at its end, or shows where it differs from those it would be taken for."""
    labels = {text: _cut(text, width) for text in texts}
    head = width // 3
    room = width - head - len(_DOTS)
    groups = [sorted(texts)]
    while groups:
        group = groups.pop()
        alike = defaultdict(list)
        for text in group:
            alike[labels[text]].append(text)
        for twins in alike.values():
            if len(twins) < 2:
                continue
            differs = len(commonprefix(twins))  # noqa: RUF071 (these are not paths)
            start = max(head, differs - room // 2)
            # Begin at a word, if one starts before the difference.
            start = twins[0].find(" ", start - 1, differs) + 1 or start
            for text in twins:
                labels[text] = text[:head].rstrip() + _DOTS + _cut(text[start:], room)
            if len({labels[text] for text in twins}) > 1:
                groups.append(twins)
    return labels
