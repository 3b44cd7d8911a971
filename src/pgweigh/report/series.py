"""A queue or a history as text, Markdown or JSON."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pgweigh.analysis.notes import listed
from pgweigh.errors import BadInput
from pgweigh.report.json import FORMAT, plain
from pgweigh.report.labels import one_line
from pgweigh.report.markdown import escape
from pgweigh.report.review import headline
from pgweigh.series.values import Entry, Series, Status

_OUTCOMES: dict[Status, str] = {
    "regression": "with a regression",
    "gain": "with a gain",
    "nothing found": "with nothing found",
    "no code": "with no change to the server's code",
    "does not apply": "that did not apply",
    "failed": "that failed",
}
_WIDTH = 76


def render_series(series: Series, format: str) -> str:
    if format == "json":
        report = {"format": FORMAT} | plain(replace(series, entries=()))
        return json.dumps(report | {"entries": [*map(_as_json, series.entries)]}, indent=1) + "\n"
    if format not in ("text", "markdown"):
        hint = f"Choose text, markdown or json, or open {series.directory / 'index.html'}."
        raise BadInput(f"a {series.kind} has no report in {format}", hint=hint)
    blocks = []
    for heading, lines in _sections(series):
        if format == "markdown":
            items = [f"- {escape(line)}" if heading else escape(line) for line in lines]
            blocks += [f"### {heading}"] * bool(heading) + ["\n".join(items)]
        else:
            first, later = ("- ", "  ") if heading else ("", "")
            items = [
                textwrap.fill(
                    one_line(line),
                    _WIDTH,
                    initial_indent=first,
                    subsequent_indent=later,
                    break_on_hyphens=False,
                )
                for line in lines
            ]
            blocks.append("\n".join([heading] * bool(heading) + items))
    return "\n\n".join(blocks) + "\n"


def _as_json(entry: Entry) -> dict[str, object]:
    own: dict[str, object] = plain(entry)
    findings = [plain(f) | {"fixed_by": entry.fixed_by.get(f.title)} for f in entry.findings]
    return {name: value for name, value in own.items() if name != "fixed_by"} | {
        "findings": findings
    }


def _sections(series: Series) -> Iterator[tuple[str, list[str]]]:
    yield "", [" ".join(_answer(series)), *series.notes]
    failed = (entry for entry in series.entries if entry.detail)
    sections = {
        "Regressions": _findings(series, "worse"),
        "Creep": (
            f'"{creep.title}" takes {creep.ratio - 1:.1%} more instructions, from small steps in '
            f"{listed([step.commit[:10] for step in creep.steps], 20)}."
            for creep in series.creeps
        ),
        "Gains": _findings(series, "better"),
        "Since their previous versions": (
            f"{_named(series, entry)}: {len(since.fixed)} fixed, {len(since.remain)} still there "
            f"and {len(since.new)} new."
            for entry in series.entries
            if (since := entry.since) and (since.fixed or since.remain)
        ),
        "Failures": (f"{_named(series, e)}: {e.detail.splitlines()[0]}." for e in failed),
    }
    for heading, lines in sections.items():
        if own := list(lines):
            yield heading, own


def _answer(series: Series) -> Iterator[str]:
    counts, number = Counter(entry.status for entry in series.entries), len(series.entries)
    nouns = ("commit", "commits") if series.kind == "history" else ("entry", "entries")
    outcomes = [
        f"{counts[status]:,} {words}" for status, words in _OUTCOMES.items() if counts[status]
    ]
    subject = f"The {series.kind} {'of' if series.kind == 'history' else 'on'} {series.title}"
    ending = f": {listed(outcomes, len(_OUTCOMES))}." if outcomes else "."
    yield f"{subject} has {number:,} reviewed {nouns[number != 1]}{ending}"
    if shallow := sum(entry.first_look for entry in series.entries):
        yield f"There was time for only a first look at {shallow:,} of them."
    if waiting := len(series.waiting):
        yield f"{waiting:,} more {'is' if waiting == 1 else 'are'} waiting."


def _findings(series: Series, verdict: str) -> Iterator[str]:
    for entry in series.entries:
        if own := [finding for finding in entry.findings if finding.verdict == verdict]:
            first = min(own, key=lambda finding: finding.title in entry.fixed_by)
            fix = entry.fixed_by.get(first.title, "")[:10]
            more = f" Its review has {len(own) - 1} more." * (len(own) > 1)
            yield (
                f"{_named(series, entry)}: {headline(first)}."
                + f" {fix} fixed it." * bool(fix)
                + more
            )


def _named(series: Series, entry: Entry) -> str:
    name = entry.name[:10] if series.kind == "history" else entry.name
    return f"{name} ({entry.subject})" if entry.subject else name
