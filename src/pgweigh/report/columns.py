"""Lays one table out in the width of a mail."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence

from pgweigh.report.labels import ascii_line, shorten
from pgweigh.report.table import BuildFigures, Table

WIDTH = 72
_LEAST_LABEL = 22
_LEAST_ROOM = 2
_LONGEST_NAME = 28
_LONGEST_COLUMN_NAME = 12


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """`first` begins the first line; the others are indented as far unless `rest` says."""
    lines = textwrap.wrap(
        ascii_line(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_on_hyphens=False,
        break_long_words=False,
    )
    # A word is never cut. A long one gives up its indentation, and a path is folded at a slash.
    fitted = []
    for line in lines:
        start, _, word = line.rpartition(" ")
        if len(line) <= WIDTH or len(word) <= WIDTH:
            fitted += [line] if len(line) <= WIDTH else [start.rstrip(), word.rjust(WIDTH)]
        else:
            fitted += [
                start.rstrip(),
                *re.findall(rf".{{1,{WIDTH}}}$|.{{1,{WIDTH - 1}}}/|[^/]+/?", word),
            ]
    return [line for line in fitted if line] or [first.rstrip()]


def marks(numbers: Sequence[int]) -> str:
    return f"[{','.join(map(str, numbers))}]" if numbers else ""


def short_names(builds: Sequence[str]) -> dict[str, str]:
    return shorten(builds, _LONGEST_NAME)


def lay_out(table: Table, names: dict[str, str], steps: Sequence[str]) -> list[str]:
    """`names` are the builds' short names, the baseline first.

    `steps` are the rows of the tables beside this one, which its labels must not be taken for.
    """
    return (
        _side_by_side(table, names, steps, "  ")
        or _side_by_side(table, names, steps, " ")
        or _line_per_build(table, names)
    )


def _corner(table: Table) -> str:
    """A sweep's metric is named above the table, since the variable heads the rows."""
    return ascii_line(table.variable or f"{table.metric} {marks(table.footnotes)}")


def _outcomes(entries: Sequence[BuildFigures], gap: str) -> list[str]:
    """Change, margin, verdict and footnotes, aligned."""
    change = max(len(entry.change) for entry in entries)
    margin = max(len(entry.margin) for entry in entries)
    outcomes = []
    for e in entries:
        figures = " ".join(filter(None, [e.change.rjust(change), e.margin.ljust(margin)]))
        words = " ".join(filter(None, [e.verdict, marks(e.footnotes)]))
        outcomes.append(gap.join(filter(None, [figures, words])).rstrip())
    return outcomes


def _side_by_side(
    table: Table, names: dict[str, str], steps: Sequence[str], gap: str
) -> list[str] | None:
    compared = len(names) > 1
    blocks = []
    if compared:
        block = [next(iter(names.values())), *(row.baseline_value for row in table.rows)]
        blocks.append(_padded(block, str.rjust))
    for entries in zip(*(row.entries for row in table.rows), strict=True):
        name = names[entries[0].build]
        overhangs = len(name) > _LONGEST_COLUMN_NAME
        width = max(0 if overhangs else len(name), *(len(entry.value) for entry in entries))
        head = name.rjust(width)
        if compared and not overhangs:
            head += gap + "change".rjust(max(len(entry.change) for entry in entries))
        outcomes = _outcomes(entries, gap)
        body = (e.value.rjust(width) + gap + o for e, o in zip(entries, outcomes, strict=True))
        block = [head, *(line.rstrip() for line in body)]
        blocks.append(_padded(block, str.ljust))
    lines = ["  " + "  ".join(parts) for parts in zip(*blocks, strict=True)]
    room = WIDTH - len(lines[0])
    corner = _corner(table)
    longest = max(len(ascii_line(row.label)) for row in table.rows)
    if room < _LEAST_ROOM:
        return None
    own = [row.label for row in table.rows]
    short = shorten([*own, *steps], room)
    if room < len(corner) or (longest > room and not _are_telling(own, short, room)):
        if gap == " " or room > _LEAST_LABEL:
            return _labels_above(corner, own, steps, lines)
        return None
    labels = [corner, *(short[label] for label in own)]
    width = max(map(len, labels))
    align = str.rjust if _is_numeric(table) else str.ljust
    return [(align(a, width) + b).rstrip() for a, b in zip(labels, lines, strict=True)]


def _are_telling(labels: Sequence[str], short: dict[str, str], room: int) -> bool:
    """Each is whole, or has lost only its end and keeps a fair start."""
    return room >= _LEAST_LABEL and all(
        short[label] == ascii_line(label)
        or (
            ascii_line(label).startswith(short[label].removesuffix("..."))
            and len(short[label]) >= _LEAST_LABEL
            and not label.endswith("]")
        )
        for label in labels
    )


def _labels_above(
    corner: str, own: Sequence[str], steps: Sequence[str], figures: Sequence[str]
) -> list[str]:
    """A label that does not fit beside its figures gets the line above them."""
    room = min(WIDTH - len(figures[0]), _LEAST_LABEL)
    short = shorten([*own, *steps], WIDTH)
    lines = []
    for label, rest in zip([corner, *(short[label] for label in own)], figures, strict=True):
        fits = len(label) <= room
        lines += [] if fits else wrap(label)
        lines.append(((label if fits else "").ljust(room) + rest).rstrip())
    return lines


def _line_per_build(table: Table, names: dict[str, str]) -> list[str]:
    rows = [list(row.entries) for row in table.rows]
    if len(names) > 1:
        for entries, row in zip(rows, table.rows, strict=True):
            entries.insert(0, BuildFigures(next(iter(names)), row.baseline_value, "", "", "", ()))
    entries = [entry for row_entries in rows for entry in row_entries]
    name_width = max(map(len, names.values()))
    value_width = max(len(entry.value) for entry in entries)
    texts = [
        f"  {names[e.build]:{name_width}}  {e.value:>{value_width}}  {outcome}".rstrip()
        for e, outcome in zip(entries, _outcomes(entries, "  "), strict=True)
    ]
    prefix = f"{table.variable}=" if table.variable else ""
    labels = list(shorten((prefix + row.label for row in table.rows), WIDTH).values())
    width = max(map(len, labels))
    beside = width + max(map(len, texts)) <= WIDTH
    lines = [] if table.variable else wrap(_corner(table))
    for place, label in enumerate(labels):
        own = texts[place * len(names) : (place + 1) * len(names)]
        if beside:
            lines += [label.ljust(width) + own[0], *(" " * width + text for text in own[1:])]
        else:
            lines.append(label)
            for text in own:
                lines += [text] if len(text) <= WIDTH else wrap(text, "  ", "      ")
    return lines


def _is_numeric(table: Table) -> bool:
    return bool(table.variable) and all(row.label.lstrip("-").isdigit() for row in table.rows)


def _padded(lines: list[str], align: Callable[[str, int], str]) -> list[str]:
    width = max(map(len, lines))
    return [align(line, width) for line in lines]
