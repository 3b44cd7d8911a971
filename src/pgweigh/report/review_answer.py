"""The sentences that a review opens with."""

from __future__ import annotations

from collections.abc import Iterator

from pgweigh.analysis import Analysis, Review
from pgweigh.analysis.applications import counted
from pgweigh.analysis.notes import listed
from pgweigh.model import PlanChanges
from pgweigh.report.review import PROBLEMS, headline, problem_groups

_DEPTHS = {
    "first look": "This was a first look, with no search for the patch's worst input.",
    "recheck": "Only the findings of an earlier review were tried again.",
}


def review_answer(analysis: Analysis, review: Review) -> Iterator[str]:
    if not review.finished:
        yield "This review is unfinished."
    yield from _problems(review)
    yield from _findings(analysis, review)
    if review.finished and not (review.findings or review.problems):
        yield _nothing_found(analysis, review)
    if doubts := len(review.undecided) * (not review.findings):
        yield f"Timing could not decide {counted(doubts, 'case')} whose counts differ."
    if untimed := len(review.unexamined) * (not review.findings):
        yield f"Counts differ in {counted(untimed, 'case')} that nothing has timed."
    if review.depth in _DEPTHS:
        yield _DEPTHS[review.depth]
    if review.depth != "recheck":
        yield from _plans(review.plans)
        yield from _coverage(analysis)
    if review.left_out:
        yield f"There was no time for {counted(review.left_out_steps, 'more case')}."


def _problems(review: Review) -> Iterator[str]:
    for first, *_ in problem_groups(review.problems)[:1]:
        yield f'"{first.step}" {PROBLEMS[first.kind]} on {first.build}.'
        if more := len({(each.workload, each.step) for each in review.problems}) - 1:
            yield f"{counted(more, 'more case')} {'goes' if more == 1 else 'go'} wrong."


def _findings(analysis: Analysis, review: Review) -> Iterator[str]:
    more, told = [], set[str]()
    for verdict, noun in (("worse", "regression"), ("better", "gain")):
        if own := [finding for finding in review.findings if finding.verdict == verdict]:
            build = own[0].build
            sides = f" on {build}" + f" than on {analysis.baseline}" * (not own[0].leak)
            yield f"{headline(own[0])}{sides * (build not in told)}."
            told.add(build)
            more += [counted(len(own) - 1, f"more {noun}")] * (len(own) > 1)
    if more:
        yield f"There {'is' if more[0].startswith('1 ') else 'are'} {listed(more)} below."


def _nothing_found(analysis: Analysis, review: Review) -> str:
    names = listed(build.name for build in analysis.builds[1:])
    if review.depth == "recheck":
        return f"No earlier regression was confirmed on {names} against {analysis.baseline}."
    if not review.screened:
        return f"Nothing was measured on {names}."
    return (
        f"In {counted(review.screened, 'case')}, nothing was found to be over "
        f"{100 * (analysis.manifest.threshold or 0):g}% slower or faster on {names} than on "
        f"{analysis.baseline}."
    )


def _plans(plans: PlanChanges) -> Iterator[str]:
    if not (plans.changed or plans.moved):
        return
    where = " over the given schema" * plans.on_users_data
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
        yield f"{counted(plans.moved, 'row estimate')} moved{rest}."


def _coverage(analysis: Analysis) -> Iterator[str]:
    for each in analysis.coverage or ():
        owner = f" of {each.build}" * (len(analysis.builds) > 2)
        sides = {
            "changed function": (each.reached, each.unreached),
            "changed line": (each.reached_lines, each.unreached_lines),
        }
        shares = [
            f"{len(ran or ())} of {counted(whole, noun)}"
            for noun, (ran, rest) in sides.items()
            if (whole := len(ran or ()) + len(rest or ()))
        ]
        if each.unreached or each.unreached_lines:
            yield f"The cases executed {listed(shares)}{owner}; nothing is known of the rest."
        elif shares:
            yield f"The cases executed all the changed code{owner}."
