"""The second count, which tells what the patch did from what chance did."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from pgweigh.deadline import Deadline
from pgweigh.model import Case, Problem
from pgweigh.reviewing import problems
from pgweigh.reviewing.bench import Bench, in_parallel
from pgweigh.reviewing.sweep import Lead, Sweep
from pgweigh.search.contrast import Pair
from pgweigh.search.ordering import grouped

_URGENT_BATCHES = 12
"""A patch that breaks more has been told so by then."""


@dataclass
class Recount:
    problems: list[tuple[Problem, Case]] = field(default_factory=list)
    standing: list[Lead] = field(default_factory=list)
    """The leads that differed again, with their counts in detail, the strongest first."""
    unexamined: list[str] = field(default_factory=list)


def recount(bench: Bench, swept: Sweep, soon: Deadline, at_last: Deadline) -> Recount:
    """Batches with problems come first, and may go on after `soon`. Then the strongest leads."""

    def strongest_first(leads: Sequence[Lead]) -> list[Lead]:
        return sorted(leads, key=lambda lead: -bench.yardstick.strength(lead.pair))

    doubtful = [lead for lead in swept.troubled if problems.may_be_a_problem(lead, bench)]
    doubtful.sort(key=lambda lead: (lead.pair.new.trouble != "crash", not lead.pair.new.trouble))
    troubled = grouped(doubtful, lambda lead: lead.batch.key)
    differing = grouped(strongest_first(swept.differing), lambda lead: lead.batch.key)
    urgent = list(troubled)[:_URGENT_BATCHES]

    def count(key: Hashable) -> Recount | None:
        if key not in urgent and soon.remaining() <= 0:
            return None
        return _count_again(bench, troubled.get(key, []), differing.get(key, []), at_last)

    skipped = ((problems.skipped(lead, bench), lead) for lead in swept.troubled)
    found = Recount([(problem, lead.case) for problem, lead in skipped if problem])
    keys = list(dict.fromkeys([*urgent, *differing, *troubled]))
    for key, result in zip(keys, in_parallel(count, keys, at_last), strict=True):
        if result:
            found.problems += result.problems
            found.standing += result.standing
        else:
            found.unexamined += (e.name for e in (*troubled.get(key, ()), *differing.get(key, ())))
    return replace(found, standing=strongest_first(found.standing))


def _count_again(
    bench: Bench, troubled: Sequence[Lead], differing: Sequence[Lead], deadline: Deadline
) -> Recount:
    """Of one batch."""
    places = {lead.index for lead in (*troubled, *differing)}
    old, new = bench.count([*troubled, *differing][0].batch.up_to(max(places)), deadline, places)
    found = Recount()
    for lead in troubled:
        if problem := problems.confirmed(lead, (old, new), bench):
            found.problems.append((problem, lead.case))
    for lead in differing:
        if lead.index in old.parts and lead.index in new.parts:
            first, second = lead.pair, Pair(old.parts[lead.index], new.parts[lead.index])
            same_plans = all(a.plan == b.plan for a, b in zip(first, second, strict=True))
            if (first.has_new_plan and same_plans) or bench.yardstick.agreed([first, second]):
                found.standing.append(replace(lead, pair=second))
    return found
