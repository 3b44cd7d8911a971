"""A review as a reply for the list: the blocks that text, Markdown and HTML each lay out."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pgweigh.analysis import Analysis, Coverage, Finding, ProblemFound, Result, Review
from pgweigh.analysis.notes import listed
from pgweigh.compare import describe_change
from pgweigh.model import Growth, PlanChanges
from pgweigh.report import figures
from pgweigh.report.table import Footnotes, Table, metric_title, table_of_steps

_SHOWN_ROWS = 6
_SHOWN_SQL_LINES = 20
_SHOWN_PLAN_LINES = 30
_TOLD_IN_FULL = 5
_NAMED = 40
_PROBLEMS = {
    "crash": "crashes",
    "error": "fails",
    "endless": "does not finish",
    "different": "gives a different result",
}
_WORDS = {
    "memory": "memory",
    "kept_bytes": "lasting memory",
    "wal_bytes": "WAL",
    "locks": "locks",
    "lwlocks": "lightweight locks",
}
_ORDERS = ("constant", "linear", "quadratic", "cubic")


@dataclass(frozen=True)
class Text:
    kind: Literal["heading", "paragraph", "code"]
    text: str


Block = Text | Table


def judged_only(analysis: Analysis) -> Analysis:
    """For people: a review without the counts of cleared suspects, and without single rounds."""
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
    if since := review.since:
        yield Text("heading", "Since the earlier review")
        for word, titles in (
            ("Fixed", since.fixed),
            ("Still there", since.remain),
            ("New", since.new),
        ):
            yield Text("paragraph", f"{word}: {'; '.join(titles) or 'none'}.")
    unreached = [each for each in analysis.coverage or () if each.unreached or each.unreached_lines]
    if review.suite_steps and (review.screened or review.left_out or review.skipped or unreached):
        yield Text("heading", "What was tried")
        yield from (Text("paragraph", text) for text in _tried(review))
    if unreached:
        yield Text("heading", "Changed code that no case executed")
    for each in unreached:
        owner = f"{each.build}: " if len(analysis.builds) > 2 else ""
        for names in filter(None, (each.unreached, list(_stretches(each)))):
            yield Text("paragraph", owner + listed(names, _NAMED))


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


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def review_answer(analysis: Analysis, review: Review) -> Iterator[str]:
    names = listed(build.name for build in analysis.builds[1:])
    if not review.finished:
        yield "This review is unfinished."
    if troubled := {(problem.workload, problem.step) for problem in review.problems}:
        kinds = [
            text for kind, text in _PROBLEMS.items() if any(p.kind == kind for p in review.problems)
        ]
        builds = listed(dict.fromkeys(problem.build for problem in review.problems))
        yield f"{builds} {' or '.join(kinds)} in {_count(len(troubled), 'case')}."
    for verdict, noun in (("worse", "regression"), ("better", "gain")):
        if own := [finding for finding in review.findings if finding.verdict == verdict]:
            yield f"On {own[0].build}, {headline(own[0])}."
            if len(own) > 1:
                more = _count(len(own) - 1, f"more {noun}")
                yield f"There {'is' if len(own) == 2 else 'are'} {more}."
    if review.finished and not (review.screened or review.problems):
        yield f"Nothing was measured on {names}."
    elif review.finished and not (review.findings or review.problems):
        percent = 100 * (analysis.manifest.threshold or 0)
        where = f"in {_count(review.screened, 'case')} on {names} against {analysis.baseline}"
        yield f"No change of over {percent:g}% was confirmed {where}."
    if doubts := len(review.undecided) * (not review.findings):
        yield f"{_count(doubts, 'suspect')} {'is' if doubts == 1 else 'are'} still undecided."
    if review.plans.changed or review.plans.moved:
        yield from _plans(review.plans)
    if review.unexamined and not review.findings:
        yield f"Counts differ in {_count(len(review.unexamined), 'case')} that nothing has timed."
    for each in analysis.coverage or ():
        if changed := len(each.reached or ()) + len(each.unreached or ()):
            owner = f" of {each.build}" if len(analysis.builds) > 2 else ""
            share = f"{len(each.reached or ())} of {_count(changed, 'changed function')}{owner}"
            if lines := len(each.reached_lines or ()) + len(each.unreached_lines or ()):
                share += f" and {len(each.reached_lines or ())} of {_count(lines, 'changed line')}"
            is_whole = not (each.unreached or each.unreached_lines)
            rest = "" if is_whole else "; nothing is known of the rest"
            yield f"The cases executed {share}{rest}."
    if review.left_out:
        yield f"There was no time for {_count(review.left_out_steps, 'more case')}."


def _plans(plans: PlanChanges) -> Iterator[str]:
    where = " over your schema" * plans.on_users_data
    number = f"{plans.changed:,}" if plans.changed else "none"
    yield f"The plan changed for {number} of {plans.planned:,} generated queries{where}."
    if plans.executed:
        which = "those" if plans.executed == plans.changed else f"a sample of {plans.executed:,}"
        outcome = f"{plans.slower:,} got slower and {plans.faster:,} faster"
        yield f"Of {which}, {outcome} in one execution."
    if plans.moved:
        which = "those" if plans.checked == plans.moved else f"a sample of {plans.checked:,}"
        outcome = (
            f"{plans.closer:,} came closer to the true count and {plans.further:,} went further"
        )
        rest = f"; of {which}, {outcome} from it" * bool(plans.checked)
        yield f"{_count(plans.moved, 'row estimate')} moved{rest}."


def headline(finding: Finding) -> str:
    """Such as `"avg(numeric)" is 79% slower`."""
    leader, title = finding.results[0], f'"{finding.title}"'
    if leak := finding.leak:
        return f"{title} leaks {figures.quantity(leak.bytes, 'bytes')} for each {leak.per}"
    ratio, is_worse = leader.ratio, finding.verdict == "worse"
    if not ratio:
        size = figures.quantity(
            abs((leader.value or 0) - (leader.baseline_value or 0)), leader.unit
        )
    elif 0.5 <= ratio <= 2:
        size = f"{abs(ratio - 1):.0%}"
    else:
        size = f"{max(ratio, 1 / ratio):.{int(0.1 < ratio < 10)}f} times"
    size = f"at least {size}" if leader.lower_bound or leader.baseline_lower_bound else size
    if leader.metric == "time":
        return f"{title} is {size} {'slower' if is_worse else 'faster'}"
    less = "fewer" if leader.metric.endswith("locks") else "less"
    what = _WORDS.get(leader.metric, leader.metric)
    return f"{title} takes {size} {'more' if is_worse else less} {what}"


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
        owner = f" on {finding.build}" if len(analysis.builds) > 2 else ""
        yield Text(
            "paragraph", " ".join([f"{number}. {headline(finding)}{owner}.", *_causes(finding)])
        )
        leader = finding.results[0]
        own = [r for r in finding.results if (r.workload, r.step) == (leader.workload, leader.step)]
        rows = {metric_title(result): [result] for result in own[:_SHOWN_ROWS]}
        yield replace(table_of_steps(rows, footnotes), metric="")
        if number <= _TOLD_IN_FULL:
            yield Text("code", _excerpt(finding.script))
            names = analysis.baseline, finding.build
            for name, plan in zip(names, finding.explained or (), strict=False):
                yield from (Text("paragraph", f"The plan on {name}:"), Text("code", _brief(plan)))
        others = {_place(result) for result in finding.results if result not in own}
        if more := len(others.union(finding.alike)):
            yield Text("paragraph", f"The counts of {_count(more, 'more case')} differ alike.")
        yield Text("paragraph", f"Script: {leader.reproducer}")


def _causes(finding: Finding) -> Iterator[str]:
    if finding.plans:
        yield f"In its plan, {finding.way or describe_change(*finding.plans)}."
    if leak := finding.leak:
        yield f'The memory stays in the context "{leak.context}".'
    if (function := finding.function) and not finding.plans:
        name = (
            f"{function.name} ({function.file}:{function.line})" if function.file else function.name
        )
        if function.instructions is None:
            old, new = (figures.quantity(t, "s") for t in (function.baseline_total, function.total))
            yield f"{name} went from {old} to {new}, with its callees."
        else:
            old, new = (
                figures.quantity(n, "")
                for n in (function.baseline_instructions, function.instructions)
            )
            yield f"{name} went from {old} to {new} instructions."
    if finding.growth:
        yield from _growth(finding.growth)
    if (changed := finding.changed_functions) and changed != (function and function.name,):
        yield f"It executes the changed code in {listed(changed)}."


def _growth(growth: Growth) -> Iterator[str]:
    def order(exponent: float) -> str:
        is_whole = abs(exponent - round(exponent)) < 0.25 and round(exponent) < len(_ORDERS)
        return _ORDERS[round(exponent)] if is_whole else f"to the power of {exponent:g}"

    before, after = order(growth.baseline_exponent), order(growth.exponent)
    if growth.size > 1:
        yield f"The change matters from about {growth.size:,} {growth.dimension}."
    if before != after:
        counted = growth.dimension.removeprefix("more ")
        is_value = counted.startswith(("as ", "in place of "))
        size = f"the number {counted}" if is_value else f"the number of {counted}"
        yield f"In {size}, the growth is {before} before and {after} after."
    if growth.break_even:
        yield f"Below about {growth.break_even:,}, it goes the other way."


def _excerpt(sql: str) -> str:
    """The end is what matters, and the whole is in the finding's script."""
    is_short = sql.count("\n") <= _SHOWN_SQL_LINES and len(sql) < _SHOWN_SQL_LINES * 100
    if is_short and not re.search(r"\S{60}", sql):
        return sql.rstrip()
    sql = re.sub(r"(?is)(from stdin;\n).*?\n(\\\.)", r"\1...\n\2", sql)
    sql = re.sub("'[^']*'", _short_literal, sql)
    lines = [textwrap.shorten(s, 200) if len(s) > 200 else s for s in sql.splitlines()]
    return "\n".join(["..."] * (len(lines) > _SHOWN_SQL_LINES) + lines[-_SHOWN_SQL_LINES:])


def _brief(plan: str) -> str:
    """With less indentation and without costs, so that a mail need fold few of its lines."""
    plan = re.sub(r"\(cost=\S+ (rows=\d+) width=\d+\)", r"(\1)", plan)
    plan = re.sub(r"(?m)^ +", lambda indent: " " * (len(indent[0]) // 2 + 1), plan)
    lines = [line[:200] + " ..." * (len(line) > 200) for line in plan.splitlines()]
    return "\n".join(lines[:_SHOWN_PLAN_LINES] + ["..."] * (len(lines) > _SHOWN_PLAN_LINES))


def _short_literal(quoted: re.Match[str]) -> str:
    """A grown literal is often one word, which no mail could fold."""
    text = quoted[0][1:-1]
    if not re.search(r"\S{60}", text):
        return quoted[0]
    return f"'{text[:20]}...' /* {len(text)} characters */"


def _tried(review: Review) -> Iterator[str]:
    suite = f"{review.screened - review.derived} of the suite's {review.suite_steps} steps"
    parts = [
        suite * (review.screened > review.derived),
        _count(review.derived, "derived case") * bool(review.derived),
    ]
    parts.append(_count(review.mutants, "mutant") * bool(review.mutants))
    rest = " No other case executes changed code." * (review.narrowed and not review.left_out)
    yield f"Both builds were counted on {listed(filter(None, parts))}.{rest}"
    if limits := [f"{limit:,}" for limit in review.limits]:
        noun = "limits" if limits[1:] else "limit"
        yield f"They include sizes on both sides of the patch's {noun} of {listed(limits)}."
    for words, results in (
        ("Timing cleared", review.cleared),
        ("Neither confirmed nor cleared:", review.undecided),
    ):
        if results:
            yield f"{words} {listed(map(_with_change, results), _NAMED)}."
    if review.unexamined:
        cases = _count(len(review.unexamined), "more case")
        quoted = [f'"{name}"' for name in review.unexamined]
        yield f"Counts differ in {cases}, which nothing has timed: {listed(quoted, 3)}."
    if skipped := list(dict.fromkeys(map(_place, review.skipped))):
        builds = listed(dict.fromkeys(problem.build for problem in review.skipped))
        yield f"Skipped, since {builds} cannot run them: {listed(skipped, 4)}."
    if review.left_out:
        yield f"Left out at the time limit: {listed(review.left_out, 12)}."
    if (plans := review.plans).planned and not (plans.changed or plans.moved):
        yield from _plans(plans)
    untried = " and I/O" if plans.on_users_data else ", I/O and plans on real data"
    yield f"Contention{untried} are not tried."


def _with_change(result: Result) -> str:
    change = " ".join(filter(None, figures.change(result)))
    return f'"{result.step}"' + f" ({metric_title(result)} {change})" * bool(change)
