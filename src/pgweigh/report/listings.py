"""A run's scripts, folded to the width of a mail where that leaves their meaning alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pgweigh.report.columns import WIDTH

_MOST_LINES = 40
_INDENT = "  "
_PIECE = re.compile(r"""(?:'[^']*'|"[^"]*"|[^ ])+ *| +""")
_ENDS_WITH_ITS_LINE = re.compile(r"\\|^\s*#|//|\t|pgweigh:")


def short_scripts(scripts: Mapping[str, str]) -> Iterator[list[str]]:
    """As many as make a short listing, the later ones first, since set-ups come before them."""
    shown: dict[str, list[str]] = {}
    for name, text in reversed(list(scripts.items())):
        lines = [part for line in text.strip().splitlines() for part in _folded(line.rstrip())]
        plain = all(line.isascii() and line.replace("\t", "").isprintable() for line in lines)
        if plain and len(lines) + sum(map(len, shown.values())) <= _MOST_LINES:
            shown[name] = [(_INDENT + line).rstrip() for line in lines]
    return ([f"{name}:", *shown[name]] for name in scripts if name in shown)


def _folded(line: str) -> Iterator[str]:
    room = WIDTH - len(_INDENT)
    unbalanced = line.partition("--")[0].count("'") % 2
    if len(line) <= room or unbalanced or _ENDS_WITH_ITS_LINE.search(line.lstrip()):
        yield line
        return
    current, in_comment = "", False
    indent = " " * min(20, len(line) - len(line.lstrip()))
    for piece in _PIECE.findall(line):
        if current.strip() and len(current + piece.rstrip()) > room:
            yield current.rstrip()
            current = indent + ("-- " if in_comment else "    ")
        in_comment |= "--" in re.sub("'[^']*'", "", piece)
        current += piece
    yield current
