"""A review as a reply for the list: the blocks that text, Markdown and HTML each lay out."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pgweigh.analysis import Analysis, Finding, ProblemFound, Result, Review
from pgweigh.analysis.notes import listed
from pgweigh.report import figures
from pgweigh.report.table import Footnotes, Table, metric_title, table_of_steps

_SHOWN_ROWS = 6
_SHOWN_SQL_LINES = 12
_TOLD_IN_FULL = 5
_NAMED_FUNCTIONS = 40
_PROBLEMS = {
    "crash": "crashes",
    "error": "fails",
    "endless": "does not finish",
    "different": "gives a different result",
}


@dataclass(frozen=True)
class Text:
    kind: Literal["heading", "paragraph", "code"]
    text: str


Block = Text | Table


def judged_only(analysis: Analysis) -> Analysis:
    """For people: a review without its hundreds of first looks and single rounds."""
    results = tuple(result for result in analysis.results if not result.screened)
    return replace(analysis, results=results, disturbed=()) if analysis.review else analysis


def review_blocks(analysis: Analysis, footnotes: Footnotes) -> Iterator[Block]:
    review = analysis.review
    assert review
    if review.problems:
        yield Text("heading", "Crashes, errors and different results")
        yield from _problems(review.problems)
    for verdict, heading in (("worse", "Regressions"), ("better", "Gains")):
        if own := [finding for finding in review.findings if finding.verdict == verdict]:
            yield Text("heading", heading)
            yield from _findings(analysis, own, footnotes)
    unreached = [each for each in analysis.coverage or () if each.unreached]
    if review.suite_steps and (review.screened or review.left_out or review.skipped or unreached):
        yield Text("heading", "What was tried")
        yield from (Text("paragraph", text) for text in _tried(review))
    if unreached:
        yield Text("heading", "Changed functions that no step executed")
    for each in unreached:
        owner = f"{each.build}: " if len(analysis.builds) > 2 else ""
        yield Text("paragraph", owner + listed(each.unreached or (), _NAMED_FUNCTIONS))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def review_answer(analysis: Analysis, review: Review) -> Iterator[str]:
    names = listed(build.name for build in analysis.builds[1:])
    if not (review.screened or review.problems):
        yield f"Nothing was measured on {names}."
    else:
        verdicts = [finding.verdict for finding in review.findings]
        troubled = {(problem.workload, problem.step) for problem in review.problems}
        found = [
            f"{_count(len(troubled), 'step')} that went wrong" * bool(troubled),
            _count(verdicts.count("worse"), "regression") * ("worse" in verdicts),
            _count(verdicts.count("better"), "gain") * ("better" in verdicts),
        ]
        where = f"in {_count(review.screened, 'step')} on {names} against {analysis.baseline}"
        if any(found):
            yield f"Found {listed(filter(None, found))} {where}."
        else:
            percent = 100 * (analysis.manifest.threshold or 0)
            yield f"No change of over {percent:g}% was confirmed {where}."
    for each in analysis.coverage or ():
        if changed := len(each.reached or ()) + len(each.unreached or ()):
            owner = f" of {each.build}" if len(analysis.builds) > 2 else ""
            share = f"{len(each.reached or ())} of {_count(changed, 'changed function')}{owner}"
            rest = "the others" if each.reached else "that code"
            yield (
                f"The steps executed {share}"
                + f"; nothing is known of {rest}" * bool(each.unreached)
                + "."
            )
    if review.left_out:
        yield f"There was no time for {_count(review.left_out_steps, 'more step')}."


def _problems(problems: Sequence[ProblemFound]) -> Iterator[Block]:
    alike: dict[tuple[str, ...], list[ProblemFound]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: [*_PROBLEMS].index(problem.kind)):
        message = problem.detail if problem.kind == "error" else ""
        alike[problem.build, problem.kind, message].append(problem)
    for first, *others in alike.values():
        text = f"{first.build} {_PROBLEMS[first.kind]} in {_place(first)}"
        also = f" Also in {listed(map(_place, others), 4)}." if others else ""
        yield Text("paragraph", f"{text}.{also}")
        yield Text("code", first.detail)
        yield Text("paragraph", f"Script: {first.reproducer}")


def _place(item: Result | ProblemFound) -> str:
    return f"{item.workload}: {item.step}"


def _findings(analysis: Analysis, findings: list[Finding], footnotes: Footnotes) -> Iterator[Block]:
    for number, finding in enumerate(findings, 1):
        leader = finding.results[0]
        owner = f" on {finding.build}" if len(analysis.builds) > 2 else ""
        yield Text("paragraph", f"{number}. {_place(leader)}{owner}. {_cause(finding)}".strip())
        by_metric: dict[str, list[Result]] = defaultdict(list)
        for result in finding.results[:_SHOWN_ROWS]:
            by_metric[metric_title(result)].append(result)
        for results in by_metric.values():
            distinct = len({result.step for result in results}) == len(results)
            rows = {result.step if distinct else _place(result): [result] for result in results}
            yield table_of_steps(rows, footnotes)
        if number <= _TOLD_IN_FULL and finding.verdict == "worse":
            yield Text("code", _excerpt(finding.sql))
        more = len(finding.results) - _SHOWN_ROWS
        rest = f"{_count(more, 'more row')} changed alike. " * (more > 0)
        yield Text("paragraph", f"{rest}Script: {leader.reproducer}")


def _cause(finding: Finding) -> str:
    sentences = []
    if function := finding.function:
        old, new = (figures.quantity(t, "s") for t in (function.baseline_total, function.total))
        sentences.append(f"{function.name} went from {old} to {new}, with its callees.")
    if changed := finding.changed_functions:
        sentences.append(f"Changed code that it executes: {listed(changed)}.")
    return " ".join(sentences)


def _excerpt(sql: str) -> str:
    sql = re.sub("'[^']*'", _short_literal, sql)
    lines = [textwrap.shorten(s, 200) if len(s) > 200 else s for s in sql.splitlines()]
    return "\n".join(
        lines if len(lines) <= _SHOWN_SQL_LINES else [*lines[:_SHOWN_SQL_LINES], "..."]
    )


def _short_literal(quoted: re.Match[str]) -> str:
    """A grown literal is often one word, which no mail could fold."""
    text = quoted[0][1:-1]
    if not re.search(r"\S{60}", text):
        return quoted[0]
    return f"'{text[:20]}...' /* {len(text)} characters */"


def _tried(review: Review) -> Iterator[str]:
    which = ", those that execute changed code" * review.narrowed
    derived = f", and {review.derived} derived for this patch"
    yield (
        f"Screened for time, WAL and memory: {review.screened - review.derived} of the suite's "
        f"{review.suite_steps} steps{which}{derived * bool(review.derived)}. "
        f"{review.suspects or 'None'} of them looked changed. Only fresh rounds give a verdict."
    )
    if review.undecided:
        rows = (f"{_place(r)} ({metric_title(r)} {figures.change(r)[0]})" for r in review.undecided)
        yield f"Neither confirmed nor cleared: {listed(rows)}. A longer --max-time takes up more."
    if skipped := list(dict.fromkeys(map(_place, review.skipped))):
        builds = listed(dict.fromkeys(problem.build for problem in review.skipped))
        yield f"Skipped, since {builds} cannot run them: {listed(skipped, 4)}."
    if review.left_out:
        yield f"Left out at the time limit, wholly or in part: {listed(review.left_out, 60)}."
    yield "Contention, I/O and plans on real data are not tried. Scripts are in the run directory."
