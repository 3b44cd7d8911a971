"""What went wrong on one build, if a second count shows it again."""

from __future__ import annotations

import re

from pgweigh.cases.statements import names_in
from pgweigh.compare import (
    Difference,
    difference,
    digest,
    float_tolerance,
    is_ordered,
    leaves_choice,
)
from pgweigh.counting.counts import BatchCounts, Counts
from pgweigh.model import Point, Problem
from pgweigh.reviewing.bench import Bench
from pgweigh.reviewing.sweep import Lead
from pgweigh.search.text import main_span

_ENDLESS = 20
"""So many times the baseline's work, when it was cancelled."""
_TELL_OF_THE_BUILD = {"explain", "version", "pg_relation_size", "pg_total_relation_size"}
"""A patch may well change what these say."""
_ROUTINE = re.compile(
    r"(?i)\bcreate\s+(?:or\s+replace\s+)?(?:function|procedure)\s+(?:\w+\.)?(\w+)"
)


def may_be_a_problem(lead: Lead, bench: Bench) -> bool:
    """Whether a second count is worth it."""
    old, new = lead.pair
    if new.trouble == "crash":
        return True
    if lead.batch.answers_may_change or old.trouble:
        return False
    if new.trouble:
        return new.trouble == "endless" or len(bench.majors) == 1
    sql = lead.batch.parts[lead.index].sql
    is_reordered = old.answer[1] == new.answer[1]
    return not (
        any(name.startswith("explain") or name in _TELL_OF_THE_BUILD for name in names_in(sql))
        or (is_reordered and not is_ordered(sql[slice(*main_span(sql))]))
        or (lead.pair.has_new_plan and (leaves_choice(sql) or _may_print_a_plan(lead)))
    )


def _may_print_a_plan(lead: Lead) -> bool:
    """Through a routine of its script that runs EXPLAIN: one that it calls, or a trigger's."""
    called = names_in(lead.batch.parts[lead.index].sql)
    for part in lead.batch.parts[: lead.index]:
        own = names_in(part.sql) if (routine := _ROUTINE.search(part.sql)) else ()
        if routine and "explain" in own and (routine[1].lower() in called or "trigger" in own):
            return True
    return False


def skipped(lead: Lead, bench: Bench) -> Problem | None:
    """A step of the suite that the baseline, or another release, cannot run."""
    old, new = lead.pair
    if lead.batch.is_derived or not (
        old.trouble or (new.trouble == "error" and len(bench.majors) > 1)
    ):
        return None
    side, counts = (bench.old, old) if old.trouble else (bench.new, new)
    return Problem(Point(lead.batch.origin), lead.title, side.name, "skipped", counts.message)


def confirmed(lead: Lead, again: tuple[BatchCounts, BatchCounts], bench: Bench) -> Problem | None:
    old, new = (side.parts.get(lead.index, Counts(trouble="error")) for side in again)
    place = Point(lead.batch.origin), lead.title, bench.new.name
    if old.trouble or new.trouble != lead.pair.new.trouble:
        return None
    if new.trouble == "endless":
        ran_away = bench.yardstick.work(new) > _ENDLESS * bench.yardstick.work(old) or not new.cpu
        return Problem(*place, "endless", "It was cancelled.") if ran_away else None
    if new.trouble:
        return Problem(*place, new.trouble, new.message)
    # What varies of itself has no right answer.
    if old.answer[1] != lead.pair.old.answer[1] or not _differ(lead, old, new, bench):
        return None
    sides = [counts.output.decode(errors="replace").splitlines() for counts in (old, new)]
    at = next(
        (n for n, (a, b) in enumerate(zip(*sides, strict=False)) if a != b), min(map(len, sides))
    )
    shown = ((*lines, "no more rows")[at][:200] for lines in sides)
    names = bench.old.name, bench.new.name
    return Problem(*place, "different", "\n".join(map("{}: {}".format, names, shown)))


def _differ(lead: Lead, old: Counts, new: Counts, bench: Bench) -> bool:
    sql = lead.batch.parts[lead.index].sql
    before, after = (digest(counts.output.splitlines()) for counts in (old, new))
    ordered = is_ordered(sql[slice(*main_span(sql))]) and old.answer == lead.pair.old.answer
    found = difference(
        before, after, lambda: None, ordered=ordered, tolerance=float_tolerance(*bench.majors)
    )
    if found is Difference.ORDER and lead.pair.has_new_plan:
        # Another plan may return ties in another order. The sort key then keeps its own.
        return all(
            a.in_order != b.in_order for a, b in zip(before.columns, after.columns, strict=False)
        )
    return found in (Difference.ORDER, Difference.VALUES)
