"""Makes users' text fit a mail: ASCII, and short without becoming ambiguous."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_PLAIN_FORMS = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2013": "-", "\u2014": "--"}
    | {"\u00b1": "+-", "\u00d7": "x", "\u00b5": "u", "\u00df": "ss", "\u2192": "->"}
)
_TOKEN = re.compile(r"\[[^\]]*\]$|[^ ,+]{1,40}[,+]?|.")
"""A word, or the tag that ends a label."""
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_CUT = "..."


def one_line(text: str) -> str:
    """Without line ends or control characters, which could steer a terminal."""
    return " ".join(_CONTROLS.sub(" ", text).split())


def ascii_line(text: str) -> str:
    return " ".join(ascii_text(text).split())


def ascii_text(text: str) -> str:
    """Accents are dropped, and other scripts escaped."""
    if not text.isascii():
        text = text.encode(errors="replace").decode()
        decomposed = unicodedata.normalize("NFKD", text.translate(_PLAIN_FORMS))
        text = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", decomposed)
    return _CONTROLS.sub(" ", text).encode("ascii", "backslashreplace").decode()


def shorten(labels: Iterable[str], width: int) -> dict[str, str]:
    """Distinct ASCII forms of at most `width` characters, which keep what tells labels apart."""
    plain = {label: ascii_line(label) for label in labels}
    tokens = [_TOKEN.findall(text) for text in plain.values()]
    short = [
        text if len(text) <= width else _abridge(words, forks, width)
        for text, words, forks in zip(plain.values(), tokens, _forks(tokens), strict=True)
    ]
    return dict(zip(plain, _numbered(short, width), strict=True))


def _forks(labels: Sequence[list[str]]) -> list[list[int]]:
    """For each label, the places where it parts from others that began alike."""
    branches: list[dict[str, int]] = [{}]
    paths = []
    for tokens in labels:
        path = [0]
        for token in [*tokens, ""]:
            node = branches[path[-1]].setdefault(token, len(branches))
            if node == len(branches):
                branches.append({})
            path.append(node)
        paths.append(path[:-2])
    return [[at for at, node in enumerate(path) if len(branches[node]) > 1] for path in paths]


def _abridge(tokens: list[str], forks: list[int], width: int) -> str:
    kept: set[int] = set()

    def keep(places: Iterable[int]) -> bool:
        wider = kept.union(places)
        if fits := len(_joined(tokens, wider)) <= width:
            kept.update(wider)
        return fits

    words = _words(tokens)
    word_at = {place: word for word in words for place in word}
    # A fork at a space says nothing without the word that follows it.
    marks = [range(at, min(at + 1 + (tokens[at] == " "), len(tokens))) for at in forks]
    if marks and not keep(marks[-1]):
        tail = "".join(tokens[marks[-1][0] : marks[-1][-1] + 1])
        return _CUT + tail[len(_CUT) - width :]
    for mark in reversed(marks):
        keep(mark)
    keep(words[0])
    if tokens[-1].endswith("]"):
        keep([len(tokens) - 1])
    for mark in reversed(marks):
        keep(word_at[mark[0]])
    for word in words:
        if not keep(word):
            break
    for mark in reversed(marks):
        for place in reversed(range(word_at[mark[0]].start, mark[0])):
            if not keep([place]):
                break
    if len(_joined(tokens, kept)) < width / 2:
        all(keep([place]) for place in range(len(tokens)))
    return _joined(tokens, kept) if kept else "".join(tokens)[: width - len(_CUT)] + _CUT


def _words(tokens: list[str]) -> list[range]:
    """The places of each word's tokens, with the space after it."""
    ends = [at + 1 for at, token in enumerate(tokens[:-1]) if token == " "] + [len(tokens)]
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _joined(tokens: list[str], kept: set[int]) -> str:
    parts, following = [], 0
    for place in [*sorted(kept), len(tokens)]:
        if place > following:
            gap = "".join(tokens[following : min(place, following + 5)])
            cut = " " * (gap[0] == " ") + _CUT + " " * (tokens[place - 1] == " ")
            parts.append(gap if len(gap) <= len(cut) and place - following < 5 else cut)
        parts += tokens[place : place + 1]
        following = place + 1
    return "".join(parts).strip()


def _numbered(labels: list[str], width: int) -> list[str]:
    """The last resort for labels that still look alike."""
    uses = Counter(labels)
    taken, number, unique = set(labels), 0, []
    for label in labels:
        candidate = label
        while uses[label] > 1 and candidate in taken:
            number += 1
            suffix = f" #{number}"
            candidate = label[: max(0, width - len(suffix))].rstrip() + suffix
        taken.add(candidate)
        unique.append(candidate)
    return unique
