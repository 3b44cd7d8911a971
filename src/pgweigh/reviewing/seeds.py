"""The cases that a search starts from, each taken out of its batch to stand on its own."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from pgweigh.counting.counts import Block
from pgweigh.deadline import Deadline
from pgweigh.model import Case
from pgweigh.reviewing.bench import Bench
from pgweigh.reviewing.searching import Tried
from pgweigh.reviewing.sweep import Lead, Sweep
from pgweigh.search import reducing
from pgweigh.search.contrast import Pair, Trial, Yardstick
from pgweigh.search.mutation import Mutant
from pgweigh.search.ordering import grouped, interleaved, varied

_OF_EACH_KIND = 3
_LONG_SETUP = 30
_FORMS_OF_A_PLAIN_CASE = 3


def seeds(
    bench: Bench, swept: Sweep, standing: Sequence[Lead], most: int, deadline: Deadline
) -> list[Tried]:
    """With `most` of those that differ. Each has the simplest form that still does what it did."""
    leads = {(e.batch.key, e.index): e for e in _promising(bench, swept, standing, most)}
    waiting = {key: _forms(lead, bench.yardstick) for key, lead in leads.items()}
    found, seen = {}, set[str]()
    while waiting and deadline.remaining() > 0:
        fresh = {key: (c for c in forms if c.id not in seen) for key, forms in waiting.items()}
        cases = {key: case for key in fresh if (case := next(fresh[key], None))}
        seen.update(case.id for case in cases.values())
        trials = dict(zip(cases, bench.quickly(list(cases.values()), deadline), strict=True))
        for key, trial in trials.items():
            if _is_like(trial, leads[key].pair, bench.yardstick):
                found[key] = Tried(
                    Mutant.of(reducing.without(trial.case, trial.failed_setup)), trial
                )
        waiting = {key: waiting[key] for key in cases if key not in found}
    return [found[key] for key in leads if key in found]


def _promising(bench: Bench, swept: Sweep, standing: Sequence[Lead], most: int) -> Iterator[Lead]:
    def from_each_origin(leads: Iterable[Lead]) -> Iterator[Lead]:
        return varied(leads, lambda lead: lead.batch.origin)

    def best(leads: Iterable[Lead], merit: Callable[[Pair], float]) -> Iterator[Lead]:
        return from_each_origin(sorted(leads, key=lambda lead: -merit(lead.pair)))

    causes = grouped(standing, lambda lead: bench.group(lead.pair) or lead.name)
    yield from itertools.islice(interleaved(map(from_each_origin, causes.values())), most)
    users = (lead for lead in (*swept.busy, *swept.firsts) if lead.batch.is_users)
    for leads in (
        best(users, lambda pair: pair.share),
        best(swept.busy, lambda pair: pair.share),
        best(swept.busy, lambda pair: pair.local_change),
        iter(swept.keeping),
        _for_rare_blocks(swept.firsts),
    ):
        yield from itertools.islice(leads, _OF_EACH_KIND)


def _for_rare_blocks(firsts: Sequence[Lead]) -> Iterator[Lead]:
    """One for each changed block, the block that the fewest sessions execute first."""
    reaching: dict[Block, list[Lead]] = defaultdict(list)
    for lead in firsts:
        for block in lead.pair.new.blocks or ():
            reaching[block].append(lead)
    covered: set[Block] = set()
    for block in sorted(reaching, key=lambda block: (len(reaching[block]), block)):
        if block not in covered:
            yield (lead := max(reaching[block], key=lambda lead: lead.pair.share))
            covered.update(lead.pair.new.blocks or ())


def _forms(lead: Lead, yardstick: Yardstick) -> Iterator[Case]:
    """Only a case that differs is worth a long set-up."""
    forms = reducing.standalone(lead.case, (*lead.pair.old.plan, *lead.pair.new.plan))
    if yardstick.tells_apart(lead.pair):
        return forms
    short = (c for c in forms if len(c.setup) <= _LONG_SETUP and not c.sql.startswith("\\"))
    return itertools.islice(short, _FORMS_OF_A_PLAIN_CASE)


def _is_like(trial: Trial, model: Pair, yardstick: Yardstick) -> bool:
    if not trial.works:
        return False
    pair = trial.pair
    if yardstick.tells_apart(model):
        same_way = yardstick.score(*pair) * yardstick.score(*model) > 0
        return pair.has_new_plan or (same_way and yardstick.tells_apart(pair))
    return (
        pair.new.changed > 0 and (model.new.blocks or {}).keys() <= (pair.new.blocks or {}).keys()
    )
