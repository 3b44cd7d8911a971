"""A review as a reply for the list: the blocks that text, Markdown and HTML each lay out."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pgweigh.analysis import Analysis, Cause, Coverage, Finding, ProblemFound, Result, Review
from pgweigh.analysis.applications import counted
from pgweigh.analysis.cells import LAYOUT_EFFECT
from pgweigh.analysis.notes import listed
from pgweigh.compare import describe_change
from pgweigh.model import Growth
from pgweigh.report import figures
from pgweigh.report.changes import amount, possible_range, predicate
from pgweigh.report.listings import mailable
from pgweigh.report.table import Footnotes, Table, metric_title, table_of_steps
from pgweigh.script.tokens import fold

PROBLEMS = {
    "crash": "crashes",
    "error": "fails",
    "endless": "does not finish",
    "different": "gives a different result",
}
_SHOWN_ROWS = 6
_SHOWN_SQL_LINES = 40
_SHOWN_SQL_CHARACTERS = 300
_SHOWN_PLAN_LINES = 30
_TOLD_IN_FULL = 5
_NAMED = 40
_ORDERS = ("constant", "linear", "quadratic", "cubic")


@dataclass(frozen=True)
class Text:
    kind: Literal["heading", "finding", "paragraph", "code", "sql"]
    """A `finding` is the paragraph that opens one. `sql` runs in psql as it stands."""
    text: str
    items: tuple[str, ...] = ()
    """A list that follows it. A mail has the first few in the text instead."""
    attachment: tuple[str, str] | None = None
    """The name and content of a file that the text says is attached."""


Block = Text | Table


def judged_only(analysis: Analysis) -> Analysis:
    """For people: a review without the counts of cleared suspects, and without single rounds."""
    results = tuple(result for result in analysis.results if not result.screened)
    return replace(analysis, results=results, disturbed=()) if analysis.review else analysis


def headline(finding: Finding) -> str:
    """Such as `"avg(numeric)" is 79% slower`."""
    if leak := finding.leak:
        return f'"{finding.title}" leaks {amount(leak.bytes, "bytes")} for each {leak.per}'
    return f'"{finding.title}" {predicate(finding.results[0])}'


def problem_groups(problems: Sequence[ProblemFound]) -> list[list[ProblemFound]]:
    """Those that are alike, the gravest first."""
    alike: dict[tuple[str, ...], list[ProblemFound]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: [*PROBLEMS].index(problem.kind)):
        message = problem.detail if problem.kind == "error" else ""
        alike[problem.build, problem.kind, message].append(problem)
    return list(alike.values())


def review_blocks(analysis: Analysis, footnotes: Footnotes, whole: bool = False) -> Iterator[Block]:
    """As brief as a mail must be, unless `whole`."""
    assert analysis.review
    return _Reply(analysis, analysis.review, footnotes, whole).blocks()


@dataclass
class _Reply:
    analysis: Analysis
    review: Review
    footnotes: Footnotes
    whole: bool

    def blocks(self) -> Iterator[Block]:
        sections = {
            "Crashes, errors and different results": self._problems(),
            "Regressions": self._findings("worse", "regression"),
            "Gains": self._findings("better", "gain"),
            "Since the earlier review": self._since(),
            "What was tried": self._tried(),
            "Changed code that no case executed": self._unreached(),
        }
        for heading, section in sections.items():
            if blocks := list(section):
                yield from (Text("heading", heading), *blocks)

    def _list(self, opening: str, items: Iterable[str], most: int = _NAMED) -> Iterator[Text]:
        if own := tuple(items):
            brief = Text("paragraph", f"{opening}: {listed(own, most)}.")
            yield Text("paragraph", f"{opening}:", own) if self.whole else brief

    def _script(self, script: str, sql: str, file: str, *, is_shown: bool = True) -> Text:
        """Whole, or else attached: SQL that is cut does not run."""
        if self.whole:
            return Text("sql", script.rstrip("\n"))
        is_shown = is_shown and script.count("\n") <= _SHOWN_SQL_LINES
        if is_shown and (text := mailable(script)) and text.count("\n") < _SHOWN_SQL_LINES * 1.5:
            return Text("sql", text)
        text = f"The script is attached as {file}."
        if len(sql) <= 2 * _SHOWN_SQL_CHARACTERS and len(fold(sql)) <= _SHOWN_SQL_CHARACTERS:
            text += f" After its set-up, it runs: {fold(sql)}"
        return Text("paragraph", text, attachment=(file, script))

    def _problems(self) -> Iterator[Block]:
        groups = problem_groups(self.review.problems)
        for number, own in enumerate([[e] for g in groups for e in g] if self.whole else groups, 1):
            first, *others = own
            yield Text("finding", f"{_place(first)} {PROBLEMS[first.kind]} on {first.build}:")
            yield Text("code", first.detail)
            if first.script:
                file, is_shown = f"problem-{number}.sql", number <= _TOLD_IN_FULL
                yield self._script(first.script, first.sql, file, is_shown=is_shown)
            yield from self._list("The same happens with", map(_place, others), 3)

    def _findings(self, verdict: str, noun: str) -> Iterator[Block]:
        for number, finding in enumerate(
            (f for f in self.review.findings if f.verdict == verdict), 1
        ):
            names = self.analysis.baseline, finding.build
            owner = f" on {finding.build}" * (len(self.analysis.builds) > 2)
            opening = f"{number}. {headline(finding)}{owner}."
            yield Text("finding", " ".join([opening, *_causes(finding, *names, self.whole)]))
            place = _place(finding.results[0])
            own = [row for row in finding.results if _place(row) == place]
            shown = own if self.whole else own[:_SHOWN_ROWS]
            rows = {metric_title(row): [_with_telling_notes(row, finding)] for row in shown}
            yield replace(table_of_steps(rows, self.footnotes), metric="")
            is_told = self.whole or number <= _TOLD_IN_FULL
            yield self._script(
                finding.script, finding.sql, f"{noun}-{number}.sql", is_shown=is_told
            )
            for name, plan in zip(names, (is_told and finding.explained) or (), strict=False):
                yield Text("paragraph", f"The plan on {name}:")
                yield Text("code", plan if self.whole else _brief(plan))
            others = (f"{row.workload}: {row.step}" for row in finding.results if row not in own)
            if alike := tuple(dict.fromkeys([*others, *finding.alike])):
                text = f"Counts show the same change in {counted(len(alike), 'more case')}"
                yield Text("paragraph", text + ":."[not self.whole], alike * self.whole)

    def _since(self) -> Iterator[Block]:
        if since := self.review.since:
            lists = {"Fixed": since.fixed, "Still there": since.remain}
            # A recheck has not looked for new ones.
            lists |= {"New": since.new} if since.new or self.review.depth != "recheck" else {}
            for word, titles in lists.items():
                yield from self._list(word, (f'"{title}"' for title in titles))
                yield from [Text("paragraph", f"{word}: none.")] * (not titles)

    def _tried(self) -> Iterator[Block]:
        review, plans = self.review, self.review.plans
        if scope := " ".join(_scope(review)):
            yield Text("paragraph", scope)
        yield from self._list("Timing ruled out a change in", map(_named, review.cleared))
        yield from self._list("Timing could not decide", map(_doubt, review.undecided))
        untimed = f"Counts differ in {counted(len(review.unexamined), 'more case')}, not timed"
        yield from self._list(untimed, (f'"{name}"' for name in review.unexamined), 3)
        builds = listed(dict.fromkeys(problem.build for problem in review.skipped))
        skipped = dict.fromkeys(map(_place, review.skipped))
        yield from self._list(f"Skipped, since {builds} cannot run them", skipped, 4)
        yield from self._list("Left out at the time limit", review.left_out, 12)
        if scope:
            untried = " and I/O" if plans.on_users_data else ", I/O and plans on real data"
            yield Text("paragraph", f"Contention{untried} were not tried.")

    def _unreached(self) -> Iterator[Block]:
        for each in (self.review.depth != "recheck" and self.analysis.coverage) or ():
            owner = f" of {each.build}" * (len(self.analysis.builds) > 2)
            yield from self._list(f"Functions{owner}", each.unreached or ())
            yield from self._list(f"Lines{owner}", _stretches(each))


def _place(item: Result | ProblemFound) -> str:
    return f'"{item.step}" ({item.workload})'


def _named(result: Result) -> str:
    return f'"{result.step}"'


def _doubt(result: Result) -> str:
    if result.failed_on:
        return f"{_named(result)} (it failed on {listed(result.failed_on)})"
    if result.metric == "time":
        has_range = result.interval and not result.voided
        return _named(result) + (f" ({possible_range(result)})" if has_range else "")
    return f"{_named(result)} (by one count, it {predicate(result)})"


def _with_telling_notes(row: Result, finding: Finding) -> Result:
    """A remark on how a time was taken could overturn only a small change, and no new plan."""
    is_small = row.ratio and abs(row.ratio - 1) < LAYOUT_EFFECT and not finding.plans
    return row if is_small else replace(row, notes=row.warnings)


def _causes(finding: Finding, baseline: str, build: str, whole: bool) -> Iterator[str]:
    if finding.plans:
        yield f"In its plan, {finding.way or describe_change(*finding.plans)}.".replace(
            "....", "..."
        )
    if leak := finding.leak:
        yield f'The memory stays in the context "{leak.context}".'
    if (function := finding.function) and not finding.plans:
        yield _blame(function)
    if finding.growth:
        yield from _growth(finding.growth, finding.kind, baseline, build)
    blamed = () if finding.plans or not function else (function.name,)
    if (changed := finding.changed_functions) and changed != blamed:
        names = listed(changed, len(changed)) if whole else listed(changed)
        yield f"The changed code that it executes is in {names}."


def _blame(function: Cause) -> str:
    name = function.name + f" ({function.file}:{function.line})" * bool(function.file)
    if function.instructions is None:
        old, new = (figures.quantity(t, "s") for t in (function.baseline_total, function.total))
        return f"The time in {name} and its callees went from {old} to {new}."
    old, new = amount(function.baseline_instructions or 0), amount(function.instructions)
    return f"The instructions executed in {name} went from {old} to {new}."


def _growth(growth: Growth, kind: str, baseline: str, build: str) -> Iterator[str]:
    def order(exponent: float) -> str:
        is_whole = abs(exponent - round(exponent)) < 0.25 and round(exponent) < len(_ORDERS)
        return _ORDERS[round(exponent)] if is_whole else f"O(n^{exponent:g})"

    before, after = order(growth.baseline_exponent), order(growth.exponent)
    if growth.size > 1:
        turn = "that" if growth.break_even == growth.size else f"about {growth.break_even or 0:,}"
        rest = f", and below {turn} it goes the other way" * bool(growth.break_even)
        yield f"The change starts at about {growth.size:,} {growth.dimension}{rest}."
    if before != after:
        noun = growth.dimension.removeprefix("more ")
        size = "number" if noun.startswith(("as ", "in place of ")) else "number of"
        what = "memory" if kind in ("memory", "leak") else "work"
        yield f"In the {size} {noun}, the {what} is {before} on {baseline} and {after} on {build}."


def _brief(plan: str) -> str:
    """With less indentation and without costs, so that a mail need fold few of its lines."""
    plan = re.sub(r"\(cost=\S+ (rows=\d+) width=\d+\)", r"(\1)", plan)
    plan = re.sub(r"(?m)^ +", lambda indent: " " * (len(indent[0]) // 2 + 1), plan)
    lines = [line[:200] + " ..." * (len(line) > 200) for line in plan.splitlines()]
    return "\n".join(lines[:_SHOWN_PLAN_LINES] + ["..."] * (len(lines) > _SHOWN_PLAN_LINES))


def _scope(review: Review) -> Iterator[str]:
    if review.depth == "recheck":
        return
    if review.screened:
        own = review.screened - review.derived
        sources = {
            f"from pgweigh's suite of {review.suite_steps:,}": own,
            "from tests and function calls": review.derived,
        }
        parts = (f"{counted(n, 'case')} {source}" for source, n in sources.items() if n)
        yield f"The work of both builds was counted in {listed(parts)}."
        if review.narrowed and not review.left_out:
            yield "No other case executes the changed code."
    if review.mutants:
        limits = [f"{limit:,}" for limit in review.limits]
        edges = f", on both sides of the patch's limit{'s' * (len(limits) > 1)} of {listed(limits)}"
        tried = counted(review.mutants, "variation")
        yield f"A search for the worst input tried {tried} of the cases{edges * bool(limits)}."
    if (plans := review.plans).planned and not (plans.changed or plans.moved):
        yield f"None of {plans.planned:,} generated queries changed its plan."


def _stretches(coverage: Coverage) -> Iterator[str]:
    """Lines with no executed one between them are given as one range."""
    ordered = sorted(
        (place.rpartition(":")[0], int(place.rpartition(":")[2]), reached)
        for reached, places in enumerate((coverage.unreached_lines, coverage.reached_lines))
        for place in places or ()
    )
    for (path, reached), group in itertools.groupby(ordered, lambda line: (line[0], line[2])):
        first, *rest = (number for _, number, _ in group)
        if not reached:
            yield f"{path}:{first}" + (f"-{rest[-1]}" if rest else "")
