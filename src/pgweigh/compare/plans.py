"""In what way two plans differ."""

from __future__ import annotations

import itertools
import re

Shape = tuple[str, ...]
"""A plan's nodes with their tables and indexes, in the order in which rows pass through."""

_SHOWN_NODES = 6
_NAME = r'(?:"(?:[^"]|"")*"|\S)+'
# Aliases are left out: they change between releases while the plan does not.
_NODE = re.compile(rf"(.*?)( using {_NAME})?(?:( on {_NAME})(?: .*)?)?")


def shape(plan: str) -> Shape:
    nodes: list[str] = []
    for one in plan.split("\n\n"):
        open_nodes: list[tuple[int, str]] = []
        for number, line in enumerate(one.splitlines()):
            text = line.lstrip()
            if number and not text.startswith("->"):
                continue
            depth = len(line) - len(text)
            while open_nodes and open_nodes[-1][0] >= depth:
                nodes.append(open_nodes.pop()[1])
            match = _NODE.fullmatch(text.removeprefix("->").strip())
            assert match
            open_nodes.append((depth, "".join(match.groups(""))))
        nodes += [node for _, node in reversed(open_nodes)]
    return tuple(nodes)


def describe_change(before: Shape, after: Shape) -> str:
    """As in "Seq Scan > Sort became Index Scan"; names appear only where they alone differ."""
    kinds = [tuple(re.split(" using | on ", node)[0] for node in side) for side in (before, after)]
    old, new = kinds if kinds[0] != kinds[1] else (before, after)
    # One node stays on each side, so that a node that went away is shown in its place.
    while min(len(old), len(new)) > 1 and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    while min(len(old), len(new)) > 1 and old[0] == new[0]:
        old, new = old[1:], new[1:]
    return f"{_chain(old)} became {_chain(new)}"


def _chain(nodes: Shape) -> str:
    runs = [(node, len(list(same))) for node, same in itertools.groupby(nodes)]
    words = [node if count == 1 else f"{count} x {node}" for node, count in runs]
    return " > ".join(words if len(words) <= _SHOWN_NODES else [*words[:_SHOWN_NODES], "..."])
