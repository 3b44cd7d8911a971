"""The text report: ASCII in 72 columns, to be pasted into a mail."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pgweigh.analysis import Analysis, FailedPoint, ProfileDifference
from pgweigh.model import CheckResult
from pgweigh.report import figures, prose
from pgweigh.report.answer import answer
from pgweigh.report.columns import WIDTH, lay_out, marks, short_names, wrap
from pgweigh.report.labels import ascii_line, ascii_text, shorten
from pgweigh.report.listings import short_scripts
from pgweigh.report.review import Block, review_blocks
from pgweigh.report.table import Footnote, Footnotes, Table, tabulate


def render_text(analysis: Analysis) -> str:
    return "\n\n".join("\n".join(lines) for lines in _paragraphs(analysis) if lines) + "\n"


def _paragraphs(analysis: Analysis) -> Iterator[list[str]]:
    names = short_names([build.name for build in analysis.builds])
    if analysis.manifest.title:
        title = wrap(analysis.manifest.title)
        yield [*title, "=" * max(map(len, title))]
    yield wrap(answer(analysis))
    yield [line for text in analysis.warnings for line in wrap(text, "WARNING: ")]
    if analysis.review:
        numbered = Footnotes(analysis)
        yield from (_block(block, names) for block in review_blocks(analysis, numbered))
        footnotes = list(numbered.by_text.values())
    else:
        tables, footnotes = tabulate(analysis)
        yield from _tables(tables, names)
    yield [line for footnote in footnotes for line in _footnote(footnote)]
    yield from map(_failure, analysis.failures)
    for name, *lines in short_scripts(analysis.manifest.scripts):
        yield [ascii_line(name), *lines]
    loud = set(analysis.warnings)
    yield [line for text in analysis.notes if text not in loud for line in wrap(text, "Note: ")]
    headings = shorten((prose.profile_heading(analysis, p) for p in analysis.profiles), WIDTH - 9)
    for profile in () if analysis.review else analysis.profiles:
        heading = f"Profile: {headings[prose.profile_heading(analysis, profile)]}"
        yield [heading, *wrap(prose.profile_summary(profile))]
        yield _functions(profile, names)
    yield _checks(analysis.checks)
    yield [line for label, text in prose.setup(analysis) for line in _setup(label, text)]


def _block(block: Block, names: dict[str, str]) -> list[str]:
    if isinstance(block, Table):
        shown = [next(iter(names)), block.rows[0].entries[0].build]
        return lay_out(block, {name: names[name] for name in shown}, [])
    if block.kind == "sql":
        return block.text.split("\n")
    if block.kind == "code":
        lines = block.text.splitlines()
        indents = ("    " + " " * min(40, len(line) - len(line.lstrip())) for line in lines)
        return [
            part for line, i in zip(lines, indents, strict=True) for part in wrap(line, i, f"{i}  ")
        ]
    lines = wrap(block.text)
    return [*lines, "-" * len(lines[0])] if block.kind == "heading" else lines


def _tables(tables: Sequence[Table], names: dict[str, str]) -> Iterator[list[str]]:
    steps = shorten((table.step for table in tables if table.step is not None), WIDTH)
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    for table in tables:
        if table.step is None:
            rows[table.place].update(dict.fromkeys(row.label for row in table.rows))
    place = ""
    for table in tables:
        lines = []
        if table.place != place:
            place = table.place
            lines = wrap(place)
            lines.append("-" * max(map(len, lines)))
        if table.step is not None:
            metric = ascii_line(f"{table.metric} {marks(table.footnotes)}")
            step = steps[table.step]
            joined = f"{step}: {metric}"
            lines += [joined] if len(joined) <= WIDTH else [step, *wrap(metric)]
        beside = list(rows[place]) if table.step is None else []
        closing = (line for text in table.closing for line in wrap(text))
        yield [*lines, *lay_out(table, names, beside), *closing]


def _footnote(footnote: Footnote) -> list[str]:
    return wrap("WARNING: " * footnote.warning + footnote.text, f"[{footnote.number}] ")


def _failure(failure: FailedPoint) -> list[str]:
    lines = wrap(f"{prose.describe_point(failure.point)}: {failure.message}", "FAILED: ", "  ")
    for line in (failure.detail or "").splitlines():
        lines += wrap(line, "  ", "    ")
    return lines


def _functions(profile: ProfileDifference, names: dict[str, str]) -> list[str]:
    functions = profile.functions[: prose.SHOWN_FUNCTIONS]
    if not functions:
        return []
    builds = list(dict.fromkeys([profile.baseline, profile.build]))
    heads = list(shorten((names[build] for build in builds), 9).values())
    column = 10 if len(builds) > 1 else 14
    span = column * len(builds)
    room = WIDTH - 2 * span
    labels = shorten((function.name for function in functions), room)
    lines = [
        " " * room + "self".rjust(span) + "with callees".rjust(span),
        "Function".ljust(room) + "".join(head.rjust(column) for head in heads * 2),
    ]
    for f in functions:
        pairs = ((f.baseline_self, f.self), (f.baseline_total, f.total))
        times = (figures.quantity(time, "s") for pair in pairs for time in pair[: len(builds)])
        lines.append(labels[f.name].ljust(room) + "".join(time.rjust(column) for time in times))
        if f.callers:
            lines += wrap(", ".join(f.callers), "  from ")
    return lines


def _checks(checks: Sequence[CheckResult]) -> list[str]:
    if not checks:
        return []
    kinds = shorten((check.name for check in checks), 16)
    shown = shorten((check.build for check in checks), 16)
    kind_width, build_width = (max(map(len, short.values())) for short in (kinds, shown))
    several = len(shown) > 1
    lines = ["Checks:"] if several else wrap(f"Checks of {checks[0].build}:")
    for check in checks:
        build = f"{shown[check.build]:{build_width}}  " if several else ""
        start = f"  {kinds[check.name]:{kind_width}}  {build}{prose.check_outcome(check):7}  "
        lines += wrap(check.detail, start, " " * min(len(start), 26))
    return lines


def _setup(label: str, text: str) -> list[str]:
    start = f"{label}:".ljust(10) if label else " " * 10
    if label == "Command":
        return _command(start, text)
    return wrap(text, start, " " * (10 if label in ("Method", "Settings") else 12))


def _command(start: str, command: str) -> list[str]:
    """Folded with backslashes, so that it can be pasted into a shell."""
    try:
        words = [ascii_text(word) for word in shlex.split(command)]
    except ValueError:
        return wrap(command, start)
    lines, line = [], start
    for before, word in zip(["", *words], words, strict=False):
        quoted = shlex.quote(word)
        if len(line) + len(quoted) + 2 > WIDTH and line != start:
            # An option stays with its value.
            option = (
                f"{before} " if re.fullmatch("-[a-z]|--[a-z-]+", before) and word[:1] != "-" else ""
            )
            if line.removesuffix(option).strip():
                lines.append(line.removesuffix(option) + "\\")
            line = " " * max(0, min(12, WIDTH - 2 - len(option + quoted))) + option
        # A path that no line can hold is folded after a slash; the next line is not indented.
        for part in re.split(r"(?<=/)", word) if len(line + quoted) + 2 > WIDTH else [word]:
            if (
                line.strip()
                and not line.endswith(" ")
                and len(line + shlex.quote(part)) + 2 > WIDTH
            ):
                lines.append(line + "\\")
                line = ""
            line += shlex.quote(part)
        line += " "
    return [*lines, line.rstrip()]
