"""The Markdown report, in GitHub's dialect. Users' text is escaped, so it stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from pgweigh.analysis import Analysis, FailedPoint, ProfileDifference
from pgweigh.report import figures, prose
from pgweigh.report.answer import answer
from pgweigh.report.columns import marks
from pgweigh.report.labels import one_line
from pgweigh.report.review import Block, review_blocks
from pgweigh.report.table import BuildFigures, Footnotes, Table, tabulate

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_SPECIAL = re.compile(
    r"[\\`*\[\]|~$#<>&]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )|(?<=^\d\d)[.)](?= )"
)


def render_markdown(analysis: Analysis) -> str:
    return "\n\n".join(block for block in _blocks(analysis) if block) + "\n"


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), one_line(text))


def _blocks(analysis: Analysis) -> Iterator[str]:
    if analysis.manifest.title:
        yield f"## {escape(analysis.manifest.title)}"
    yield escape(answer(analysis))
    yield from (f"> **Warning:** {escape(text)}" for text in analysis.warnings)
    if analysis.review:
        numbered = Footnotes(analysis)
        for block in review_blocks(analysis, numbered):
            yield from _review_block(block, analysis.baseline)
        footnotes = list(numbered.by_text.values())
    else:
        tables, footnotes = tabulate(analysis)
        yield from _tables(tables, analysis)
    for note in footnotes:
        yield f"\\[{note.number}\\] {'**Warning:** ' * note.warning}{escape(note.text)}"
    for failure in analysis.failures:
        yield from _failure(failure)
    for name, text in prose.scripts(analysis).items():
        yield f"{escape(name)}:"
        yield _code(text)
    loud = set(analysis.warnings)
    yield from (f"Note: {escape(text)}" for text in analysis.notes if text not in loud)
    for profile in analysis.profiles:
        yield f"### Profile: {escape(prose.profile_heading(analysis, profile))}"
        yield escape(prose.profile_summary(profile))
        yield _functions(profile)
    if analysis.checks:
        yield "### Checks"
        yield _checks(analysis)
    yield "### Set-up"
    yield _bullets(_setup(analysis))


def _code(text: str) -> str:
    """Fenced, since indentation would become part of a script's strings."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}\n{text.strip()}\n{fence}"


def _review_block(block: Block, baseline: str) -> Iterator[str]:
    if isinstance(block, Table):
        yield from _table(block, [baseline, block.rows[0].entries[0].build])
    elif block.kind in ("code", "sql"):
        yield _code(block.text)
    else:
        yield "### " * (block.kind == "heading") + escape(block.text)


def _tables(tables: Sequence[Table], analysis: Analysis) -> Iterator[str]:
    place = ""
    for table in tables:
        if table.place != place:
            place = table.place
            yield f"### {escape(place)}"
        yield from _table(table, [build.name for build in analysis.builds])


def _table(table: Table, builds: Sequence[str]) -> Iterator[str]:
    metric = escape(f"{table.metric} {marks(table.footnotes)}")
    if table.step is not None:
        yield f"**{escape(table.step)}**: {metric}"
    compared = len(builds) > 1
    head = [escape(table.variable) if table.variable else metric, escape(builds[0])]
    for build in builds[1:]:
        head += [escape(build), "change", "verdict"]
    rows = []
    for row in table.rows:
        cells = [escape(row.label), *([_figure(row.baseline_value)] if compared else [])]
        rows.append(cells + [cell for entry in row.entries for cell in _entry(entry)])
    if compared:
        yield _grid(head, "lr" + "rrl" * (len(builds) - 1), rows)
    else:
        yield _grid([*head, "interval", "notes"], "lrrl", rows)
    yield from map(escape, table.closing)


def _entry(entry: BuildFigures) -> list[str]:
    word = escape(entry.verdict)
    word = word if word in ("", "same", "unclear") else f"**{word}**"
    change = f"{entry.change} {entry.margin}".strip()
    return [
        _figure(entry.value),
        _figure(change),
        f"{word} {escape(marks(entry.footnotes))}".strip(),
    ]


def _figure(text: str) -> str:
    """Only a bound's sign needs escaping."""
    return "".join(_ENTITIES.get(character, character) for character in text)


def _failure(failure: FailedPoint) -> Iterator[str]:
    yield f"**Failed:** {escape(f'{prose.describe_point(failure.point)}: {failure.message}')}"
    yield "\n".join(f"    {one_line(line)}" for line in (failure.detail or "").splitlines())


def _functions(profile: ProfileDifference) -> str:
    if not profile.functions:
        return ""
    builds = [escape(build) for build in dict.fromkeys([profile.baseline, profile.build])]
    times = [f"{kind}, {build}" for kind in ("self", "with callees") for build in builds]
    rows = []
    for f in profile.functions[: prose.SHOWN_FUNCTIONS]:
        pairs = ((f.baseline_self, f.self), (f.baseline_total, f.total))
        values = (figures.quantity(time, "s") for pair in pairs for time in pair[: len(builds)])
        rows.append([escape(f.name), *values, escape(", ".join(f.callers))])
    return _grid(["Function", *times, "called from"], f"l{'r' * len(times)}l", rows)


def _checks(analysis: Analysis) -> str:
    rows = []
    for check in analysis.checks:
        texts = (check.name, check.build, prose.check_outcome(check), check.detail)
        rows.append([escape(text) for text in texts])
    return _grid(["Check", "build", "outcome", "detail"], "llll", rows)


def _setup(analysis: Analysis) -> Iterator[str]:
    heading = ""
    for label, text in prose.setup(analysis):
        heading = (label or heading).replace("Builds", "Build")
        yield f"{heading}: {escape(text)}"


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _grid(head: list[str], alignment: str, rows: Iterable[list[str]]) -> str:
    rule = [":--" if side == "l" else "--:" for side in alignment]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows))
