"""From one build's sweep to its problems, and to the suspects that are worth timing."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pgweigh.counting.counts import Block
from pgweigh.deadline import Deadline
from pgweigh.model import Case, Problem, Suspect
from pgweigh.reviewing import problems
from pgweigh.reviewing.bench import Bench, in_parallel
from pgweigh.reviewing.polishing import Polisher
from pgweigh.reviewing.searching import Tried
from pgweigh.reviewing.sweep import Lead, Sweep
from pgweigh.search import reducing
from pgweigh.search.contrast import Pair, Trial
from pgweigh.search.mutation import Mutant

T = TypeVar("T")
_MOST_TROUBLED_BATCHES = 12
_SEEDS = 5
"""Of each kind: differing, busy, and first to reach a block."""
_LONG_SETUP = 30
_BUSY_SHARE = 0.3
_SLOWER_ON_THE_CLOCK = 1.6
_LONG_ENOUGH_NANOSECONDS = 2e6
_STEP_PENALTY = 0.85
"""Each mutation makes a case less like what anyone runs."""
_LEAST_MERIT = 0.035
"""Of a mutant: it is no news that one can be made to differ a little."""
_GROSS = math.log(20)


@dataclass
class Examination:
    bench: Bench
    swept: Sweep
    problems: list[tuple[Problem, Case]] = field(default_factory=list)
    causes: dict[Hashable, list[Lead]] = field(default_factory=lambda: defaultdict(list))
    """The leads that a second count has shown again, the strongest first."""
    unexamined: list[str] = field(default_factory=list)

    def _strength(self, pair: Pair) -> float:
        score = self.bench.yardstick.score(*pair)
        return max(score, -score / 2) + 0.05 * pair.has_new_plan

    def count_again(self, deadline: Deadline, for_problems: Deadline) -> None:
        """The batches with problems first, and then those with the strongest leads."""
        bench = self.bench
        self.problems += (
            (problem, lead.case)
            for lead in self.swept.troubled
            if (problem := problems.skipped(lead, bench))
        )
        worst_first = sorted(
            self.swept.troubled,
            key=lambda lead: (lead.pair.new.trouble != "crash", not lead.pair.new.trouble),
        )
        troubled = _grouped(
            (lead for lead in worst_first if problems.may_be_a_problem(lead, bench)),
            lambda lead: lead.batch.key,
        )
        strongest = sorted(self.swept.differing, key=lambda lead: -self._strength(lead.pair))
        differing = _grouped(strongest, lambda lead: lead.batch.key)
        urgent = list(troubled)[:_MOST_TROUBLED_BATCHES]

        def count(key: Hashable) -> tuple[list[tuple[Problem, Case]], list[Lead]] | None:
            own, limit = (
                [*troubled[key], *differing[key]],
                for_problems if key in urgent else deadline,
            )
            if limit.remaining() <= 0:
                return None
            batch = own[0].batch.up_to(max(lead.index for lead in own))
            old, new = bench.count(batch, for_problems, {lead.index for lead in own})
            found = ((problems.confirmed(lead, (old, new), bench), lead) for lead in troubled[key])
            both = (
                lead for lead in differing[key] if lead.index in old.parts.keys() & new.parts.keys()
            )
            again = ((lead, Pair(old.parts[lead.index], new.parts[lead.index])) for lead in both)
            return (
                [(problem, lead.case) for problem, lead in found if problem],
                [
                    replace(lead, pair=pair)
                    for lead, pair in again
                    if self._shows_again(lead.pair, pair)
                ],
            )

        keys = list(dict.fromkeys([*urgent, *differing, *troubled]))
        standing: list[Lead] = []
        for key, result in zip(keys, in_parallel(count, keys, for_problems), strict=True):
            if result:
                self.problems += result[0]
                standing += result[1]
            else:
                self.unexamined += (lead.name for lead in (*troubled[key], *differing[key]))
        for lead in sorted(standing, key=lambda lead: -self._strength(lead.pair)):
            self.causes[bench.group(lead.pair) or lead.name].append(lead)

    def _shows_again(self, first: Pair, second: Pair) -> bool:
        plans = [(pair.old.plan, pair.new.plan) for pair in (first, second)]
        same_plans = first.has_new_plan and plans[0] == plans[1]
        return same_plans or bool(self.bench.yardstick.agreed([first, second]))

    def seeds(self, most: int, deadline: Deadline) -> list[Tried]:
        """Cases that stand on their own, and that still do what they did in their batches."""
        own = [lead for lead in (*self.swept.busy, *self.swept.firsts) if lead.batch.is_users]
        kinds = (
            (_interleaved(map(_varied, self.causes.values())), most),
            (_varied(sorted(own, key=lambda lead: -lead.pair.share)), _SEEDS),
            (_varied(sorted(self.swept.busy, key=lambda lead: -lead.pair.share)), _SEEDS - 2),
            (
                _varied(sorted(self.swept.busy, key=lambda lead: -lead.pair.local_change)),
                _SEEDS - 2,
            ),
            (iter(self.swept.keeping), _SEEDS - 2),
            (_for_rare_blocks(self.swept.firsts), _SEEDS - 1),
        )
        chosen = {
            (lead.batch.key, lead.index): lead
            for leads, count in kinds
            for lead in itertools.islice(leads, count)
        }
        waiting = [(lead, self._forms(lead)) for lead in chosen.values()]
        found: dict[str, Tried] = {}
        seen: set[str] = set()
        while waiting and deadline.remaining() > 0:
            forms = [
                (lead, rest, next((c for c in rest if c.id not in seen), None))
                for lead, rest in waiting
            ]
            pending = [(lead, rest, case) for lead, rest, case in forms if case]
            trials = self.bench.quickly([case for *_, case in pending], deadline)
            waiting = []
            for (lead, rest, case), trial in zip(pending, trials, strict=True):
                seen.add(case.id)
                if self._is_like(trial, lead.pair):
                    found[lead.name] = Tried(
                        Mutant.of(reducing.without(case, trial.failed_setup)), trial
                    )
                else:
                    waiting.append((lead, rest))
        return [
            found[name]
            for name in dict.fromkeys(lead.name for lead in chosen.values())
            if name in found
        ]

    def _forms(self, lead: Lead) -> Iterator[Case]:
        """Only a case that differs is worth a long set-up."""
        forms = reducing.standalone(lead.case, (*lead.pair.old.plan, *lead.pair.new.plan))
        if lead.pair.has_new_plan or self.bench.yardstick.differences(*lead.pair):
            return forms
        short = (c for c in forms if len(c.setup) <= _LONG_SETUP and not c.sql.startswith("\\"))
        return itertools.islice(short, 3)

    def _is_like(self, trial: Trial, model: Pair) -> bool:
        if not trial.works:
            return False
        yardstick, pair = self.bench.yardstick, trial.pair
        if model.has_new_plan or yardstick.differences(*model):
            same_way = yardstick.score(*pair) * yardstick.score(*model) > 0
            return pair.has_new_plan or (same_way and bool(yardstick.differences(*pair)))
        return (
            pair.new.changed > 0
            and (model.new.blocks or {}).keys() <= (pair.new.blocks or {}).keys()
        )

    def suspects(
        self, pool: Sequence[Tried], polisher: Polisher, most: int, deadline: Deadline
    ) -> list[Suspect]:
        """The clearest case of each cause, and then those that only a clock can judge."""
        bench = self.bench

        def merit(tried: Tried) -> float:
            return min(_GROSS, self._strength(tried.pair)) * _STEP_PENALTY ** len(
                tried.mutant.steps
            )

        differing = [t for t in pool if t.pair.has_new_plan or bench.yardstick.differences(*t.pair)]
        differing = [t for t in differing if not t.mutant.steps or merit(t) > _LEAST_MERIT]
        keeping = sorted((t for t in pool if t.trial.leaks), key=lambda t: t.pair.new.instructions)
        ranked = sorted(differing, key=merit, reverse=True)
        groups = _grouped(ranked, lambda tried: bench.group(tried.pair) or tried.mutant.seed.id)
        if keeping:
            groups["kept"] = keeping[:1]

        def best_of(cause: Hashable) -> Suspect | None:
            runners_up = itertools.islice(_varied_by(groups[cause], lambda t: t.mutant.seed.id), 2)
            return next(filter(None, (polisher.polished(t, deadline) for t in runners_up)), None)

        causes, found = list(groups)[:most], []
        represented: set[Hashable] = set()
        for cause, suspect in zip(causes, in_parallel(best_of, causes, Deadline()), strict=True):
            if suspect:
                seed = groups[cause][0].mutant.seed
                own = cause if cause in self.causes else f"{seed.origin}: {seed.title}"
                represented.add(own)
                alike = (lead.name for lead in self.causes.get(own, ()))
                name = f"{suspect.case.origin}: {suspect.case.title}"
                found.append(replace(suspect, alike=tuple(each for each in alike if each != name)))
        self.unexamined += (
            lead.name
            for cause, own in self.causes.items()
            if cause not in represented
            for lead in own
        )
        known = {
            name for each in found if each.counts or each.plans for name in each.changed_functions
        }
        busy = (
            t
            for t in pool
            if not t.pair.ran_away and not known.issuperset(bench.changed_in(t.pair))
        )
        by_code = _grouped(
            sorted(busy, key=_need_of_a_clock, reverse=True), lambda t: bench.cause(t.pair)
        )
        for tried, *_ in itertools.islice(by_code.values(), 2):
            if _need_of_a_clock(tried) > _BUSY_SHARE and (
                suspect := polisher.verified(tried.mutant.case, Deadline())
            ):
                found.append(suspect)
        return found


def _need_of_a_clock(tried: Tried) -> float:
    """Counts see neither stalls nor the C library, but the CPU time may hint at them."""
    old, new = tried.pair
    is_slower = new.cpu > max(_LONG_ENOUGH_NANOSECONDS, _SLOWER_ON_THE_CLOCK * old.cpu)
    steadily = all(
        each.new.cpu > _SLOWER_ON_THE_CLOCK * each.old.cpu for each in tried.trial.executions
    )
    hint = math.log(new.cpu / max(old.cpu, 1)) if is_slower and steadily else 0
    return (tried.pair.share + hint) * _STEP_PENALTY ** max(0, len(tried.mutant.steps) - 1)


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _interleaved(lists: Iterable[Iterable[T]]) -> Iterator[T]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*lists)))


def _varied_by(items: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[T]:
    """The first of each kind, then the second of each, and so on."""
    return _interleaved(_grouped(items, key).values())


def _varied(leads: Iterable[Lead]) -> Iterator[Lead]:
    return _varied_by(leads, lambda lead: lead.batch.origin)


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
