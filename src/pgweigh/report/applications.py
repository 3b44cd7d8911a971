"""The first sentences on an application: its total time, and the rows that account for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pgweigh.analysis import Analysis, Result, Summary
from pgweigh.analysis.applications import Shares, counted, cut
from pgweigh.analysis.notes import listed
from pgweigh.analysis.summary import has_ratio
from pgweigh.model import Outline
from pgweigh.report import figures
from pgweigh.report.table import describe_place

_NEARLY_ALL = 0.99
_NAMED_ROWS = 5
_LEAST_SHARE = 0.0005


def on_applications(analysis: Analysis) -> Iterator[str]:
    for summary in analysis.summary:
        outline = analysis.outlines.get(summary.point)
        compared = summary.metric == "time" and summary.build != analysis.baseline
        if outline and outline.application and compared:
            key = summary.point, summary.build, "time"
            rows = [r for r in analysis.results if (r.point, r.build, r.metric) == key]
            several = len(analysis.outlines) > 1
            place = f" in {describe_place(summary.workload, summary.point.params)}" * several
            yield from _total(summary, rows, outline, place)
            for row in (row for row in rows if row.lower_bound and not row.baseline_lower_bound):
                yield f'No total includes "{cut(row.step)}", which never finished on {row.build}.'


def _total(summary: Summary, rows: Sequence[Result], outline: Outline, place: str) -> Iterator[str]:
    if not (summary.total and summary.baseline_total):
        return
    rows = list(filter(has_ratio, rows))
    steps = {row.step for row in rows}
    steps |= {label for label, title in outline.titles.items() if title in steps}
    shares = Shares(outline.application)
    timed = [usage for usage in outline.application if usage.step in steps]
    ratio = summary.total / summary.baseline_total
    totals = (figures.quantity(total, "s") for total in (summary.baseline_total, summary.total))
    change = f"{' to '.join(totals)}, {figures.overall(ratio, summary.total_interval)}"
    opening = f"From {rows[0].baseline} to {summary.build}{place}, weighted by calls,"
    if (share := shares.of(timed)) >= _NEARLY_ALL:
        yield f"{opening} the application's total time goes from {change}."
    else:
        # The rows were chosen for their change, so their own total would overstate it.
        whole = figures.overall(1 + share * (ratio - 1), None).removesuffix(" (no interval)")
        yield (
            f"{opening} the application's total time is about {whole}, if what was not timed "
            f"stays as it is. What was timed is {counted(len(timed), 'shape')} with "
            f"{shares.in_words(timed)}, and goes from {change}."
        )

    def part(row: Result) -> float:
        gap = (row.value or 0) - (row.baseline_value or 0)
        return (row.calls or 0) * gap / (summary.baseline_total or 1)

    changed = sorted((row for row in rows if row.changed), key=lambda row: -abs(part(row)))
    large = [row for row in changed[:_NAMED_ROWS] if abs(part(row)) >= _LEAST_SHARE]
    named = [
        f'"{cut(row.step)}" {part(row):+.1%}' + f" (cured by {row.cure})" * bool(row.cure)
        for row in large
    ]
    if named:
        # A heavy row without a verdict may outweigh all those that have one.
        rest = ratio - 1 - sum(map(part, large))
        named += [f"all others together {rest:+.1%}"] * (abs(rest) >= _LEAST_SHARE)
        yield f"The statements that account for it, as parts of that total: {listed(named)}."
