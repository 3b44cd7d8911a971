"""Of all that a search has tried, the cases that are worth timing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from pgweigh.model import Suspect
from pgweigh.reviewing.bench import Group, in_parallel
from pgweigh.reviewing.polishing import Polisher
from pgweigh.reviewing.sweep import Lead
from pgweigh.search import reducing
from pgweigh.search.contrast import Pair
from pgweigh.search.frontier import Tried
from pgweigh.search.ordering import grouped, varied

_LEAST_MERIT = 0.035
"""Of a mutant: it is no news that one can be made to differ a little."""
_TINY = 2_000_000
"""With less work than this, the round trip hides much of a change."""
_GROSS = math.log(5)
_LONG_SETUP = 30
_TEST = 0.3
_HOARD = 1 << 20
_TRIES_FOR_A_CAUSE = 3
_MOST_BUSY = 2
_BUSY_SHARE = 0.3
_SLOWER_ON_THE_CLOCK = 1.6
_LONG_ENOUGH_NANOSECONDS = 2e6


def differing(
    pool: Sequence[Tried], standing: Sequence[Lead], polisher: Polisher, most: int
) -> tuple[list[Suspect], list[str]]:
    """The clearest case of each cause, and the names of the leads for which none stands."""
    bench, known, of_seeds = polisher.bench, list[Group](), dict[Hashable, Hashable]()

    def merit(tried: Tried) -> float:
        strength = min(_GROSS, bench.yardstick.strength(tried.pair))
        work = max(map(bench.yardstick.work, tried.pair))
        return strength * _plainness(tried) * (1 if work > _TINY else 0.6)

    def group_of(pair: Pair, name: str) -> Hashable:
        if not (group := bench.group(pair)):
            return name
        if not (earlier := next((each for each in known if each.stands_for(group)), None)):
            known.append(group)
        return earlier or group

    def cause_of(tried: Tried) -> Hashable:
        """One seed gives one regression and one gain at most."""
        seed, is_worse = tried.mutant.seed, bench.yardstick.score(*tried.pair) > 0
        if (key := (seed.id, is_worse)) not in of_seeds:
            of_seeds[key] = group_of(tried.pair, f"{seed.origin}: {seed.title}")
        return of_seeds[key]

    def best_of(cause: Hashable) -> Suspect | None:
        tries = itertools.islice(
            varied(groups[cause], lambda t: t.mutant.seed.id), _TRIES_FOR_A_CAUSE
        )
        return next(filter(None, map(polisher.polished, tries)), None)

    apart = (tried for tried in pool if bench.yardstick.tells_apart(tried.pair))
    worthy = (
        tried
        for tried in apart
        if tried.mutant.commonness == 1
        or bench.yardstick.strength(tried.pair) * tried.mutant.commonness > _LEAST_MERIT
    )
    groups = dict(
        itertools.islice(grouped(sorted(worthy, key=merit, reverse=True), cause_of).items(), most)
    )
    keeping = [tried for tried in pool if tried.trial.leaks]
    if keeping and not any(
        own[0].trial.leaks and own[0].pair.hoard > _HOARD for own in groups.values()
    ):
        groups["kept"] = [min(keeping, key=lambda tried: reducing.length(tried.mutant.case))]
    leads = grouped(standing, lambda lead: group_of(lead.pair, lead.name))
    found = []
    for cause, suspect in zip(groups, in_parallel(best_of, groups, polisher.at_last), strict=True):
        if suspect:
            others = (e for e in leads.pop(cause, ()) if not _is_source(e, groups[cause][0]))
            alike = tuple(lead.name for lead in others)
            found.append(replace(suspect, alike=alike))
    return found, [lead.name for own in leads.values() for lead in own]


def _is_source(lead: Lead, tried: Tried) -> bool:
    seed = tried.mutant.seed
    return (lead.batch.origin, lead.title) == (seed.origin, seed.title)


def _plainness(tried: Tried) -> float:
    """A test's statement was written to be odd."""
    is_test = "/" in tried.mutant.seed.origin
    length = len(tried.mutant.case.setup) / _LONG_SETUP
    return tried.mutant.commonness / (1 + length + _TEST * is_test)


def busy(pool: Sequence[Tried], known: Sequence[Suspect], polisher: Polisher) -> Iterator[Suspect]:
    """Those that only a clock can judge, in changed code that no suspect has a claim on."""
    bench, claimed = polisher.bench, {name for each in known for name in each.changed_functions}
    alike = (t for t in pool if not (t.pair.ran_away or bench.yardstick.tells_apart(t.pair)))
    short = (t for t in alike if len(t.mutant.case.setup) <= _LONG_SETUP / 2)
    fresh = (t for t in short if not claimed.issuperset(bench.changed_in(t.pair)))
    needy = sorted(
        (t for t in fresh if _need_of_a_clock(t) > _BUSY_SHARE), key=_need_of_a_clock, reverse=True
    )
    for tried, *_ in itertools.islice(
        grouped(needy, lambda t: bench.cause(t.pair)).values(), _MOST_BUSY
    ):
        if suspect := polisher.verified(polisher.reduced(tried)):
            yield suspect


def _need_of_a_clock(tried: Tried) -> float:
    """Counts see neither stalls nor the C library, but the CPU time may hint at them."""
    least = min(each.new.cpu / max(each.old.cpu, 1) for each in tried.trial.executions)
    is_slower = least > _SLOWER_ON_THE_CLOCK and tried.pair.new.cpu > _LONG_ENOUGH_NANOSECONDS
    need = tried.pair.share + (math.log(least) if is_slower else 0)
    return need * _plainness(tried)
