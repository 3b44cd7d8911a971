"""From a case that differs to a suspect: as small as it can be, counted again, and explained."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pgweigh.cases.statements import is_query
from pgweigh.deadline import Deadline
from pgweigh.model import Case, Growth, Leak, Suspect
from pgweigh.reviewing.bench import Bench
from pgweigh.search import growth, reducing
from pgweigh.search.contrast import Pair, Trial
from pgweigh.search.family import Mutator
from pgweigh.search.frontier import Tried
from pgweigh.search.mutation import Mutant
from pgweigh.search.titles import titled

_ROUND_NANOSECONDS = 200e6
"""Of the counting build's CPU time, which is about twice the timed build's."""
_MOST_REPEATS = 400
_LEAK_EXECUTIONS = 12
"""A plan is cached after five."""
_SHORT_SETUP = 2
_ROUNDS = 8
_REDUCTIONS = 8
_NEARLY = 0.75


@dataclass
class Polisher:
    bench: Bench
    mutator: Mutator
    soon: Deadline
    """After it, a case stays as it is."""
    at_last: Deadline
    """After it, not even a case's verification goes on."""

    def polished(self, tried: Tried) -> Suspect | None:
        """None if fresh servers do not show what the search saw."""
        if not self.bench.yardstick.tells_apart(tried.pair):
            is_leak = self._kept_for_good(tried.mutant.case)  # or else a cache
            return self.verified(self.reduced(tried)) if is_leak else None
        tried = self._with_fewer_steps(tried)
        tried, found, leak = self._at_its_size(tried)
        case = self.reduced(tried)
        suspect = self.verified(case)
        if not _differs(suspect) and case.id != tried.mutant.case.id:
            suspect = self.verified(titled(tried.mutant, tried.mutant.case))
        if not (suspect and _differs(suspect)):
            return None
        return replace(
            suspect,
            growth=found,
            commonness=tried.mutant.commonness,
            leak=suspect.leak or leak if "memory" in suspect.counts else suspect.leak,
        )

    def _is_as_good(self, trial: Trial, model: Pair) -> bool:
        if not trial.works:
            return False
        if not self.bench.yardstick.tells_apart(model):
            still_keeps = _excess(trial.pair) >= _NEARLY * max(0, _excess(model))
            return still_keeps and trial.pair.new.changed >= _NEARLY * model.new.changed
        own, wanted = (self.bench.yardstick.score(*pair) for pair in (trial.pair, model))
        keeps_plans = trial.pair.has_new_plan or not model.has_new_plan
        return keeps_plans and own * wanted >= _NEARLY * wanted * wanted

    def _with_fewer_steps(self, tried: Tried) -> Tried:
        steps = tried.mutant.steps
        fewer = (
            self.mutator.replayed(tried.mutant, steps[:n] + steps[n + 1 :])
            for n in range(len(steps))
            if not steps[n].is_own
        )
        mutants = list(filter(None, fewer))
        for mutant, trial in zip(
            mutants, self.bench.quickly([m.case for m in mutants], self.soon), strict=True
        ):
            if self._is_as_good(trial, tried.pair):
                return self._with_fewer_steps(Tried(mutant, trial))
        return tried

    def _at_its_size(self, tried: Tried) -> tuple[Tried, Growth | None, Leak | None]:
        """Tries smaller sizes of each step, the last first, and tells of the steepest growth."""
        yardstick, ladders = self.bench.yardstick, []
        metric = yardstick.leading(*tried.pair)
        for at, step in reversed([*enumerate(tried.mutant.steps)]):
            if step.size and len(rungs := self._ladder(tried.mutant, at, metric)) > 2:
                ladder = {size: rung.pair for size, rung in rungs.items()}
                size = growth.smallest_clear(ladder, yardstick)
                tried = rungs[size] if size < max(ladder) or tried.pair.ran_away else tried
                ladders += [(step.key[0], ladder)] * (not step.is_own)
        # A step may have changed all of the seed's own sizes together.
        for mutant in self.mutator.with_each_own_size(tried.mutant):
            rungs = self._ladder(mutant, 0, metric)
            ladders.append((mutant.steps[0].key[0], {n: each.pair for n, each in rungs.items()}))
        found = (growth.growth(own, name, yardstick, metric) for name, own in ladders)
        steepest = max(filter(None, found), key=_steepness, default=None)
        leaks = (growth.leak(own, name) for name, own in ladders if metric == "memory")
        return tried, steepest if metric != "cpu" else None, next(filter(None, leaks), None)

    def _ladder(self, mutant: Mutant, at: int, metric: str) -> dict[int, Tried]:
        """With other sizes for the step at this position."""
        top = mutant.steps[at].size
        sizes = {*growth.sizes_up_to(top), *(edge for edge in self.mutator.edges if edge < top / 4)}
        sizes |= {growth.size_between(top)} if metric == "memory" else set()
        mutants = {n: m for n in sorted(sizes) if (m := self.mutator.resized(mutant, at, n))}
        trials = self.bench.quickly([each.case for each in mutants.values()], self.soon)
        return {
            size: Tried(mutants[size], trial)
            for size, trial in zip(mutants, trials, strict=True)
            if trial.works and not (trial.pair.ran_away or trial.failed_setup)
        }

    def reduced(self, tried: Tried) -> Case:
        """Until nothing more can go."""

        def good(cases: Sequence[Case]) -> list[Case]:
            trials = self.bench.quickly(cases, self.soon)
            kept = (t for t in trials if self._is_as_good(t, tried.pair))
            return [reducing.without(t.case, t.failed_setup) for t in kept]

        case = tried.mutant.case
        for _ in range(_ROUNDS):
            is_long = len(case.setup) > _SHORT_SETUP
            shorter = good(reducing.shorter(case, _REDUCTIONS) if is_long else [])
            found = good(list(reducing.combined(case, shorter))) or shorter
            found = found or good([*itertools.islice(reducing.simpler(case), _REDUCTIONS)])
            if not (found := [c for c in found if reducing.length(c) < reducing.length(case)]):
                break
            case = min(found, key=reducing.length)
        return titled(tried.mutant, reducing.tidied(case))

    def _kept_for_good(self, case: Case) -> Pair | None:
        """A typical late execution, if in all of them the same build keeps more."""
        if case.once or not (long := self.bench.alone(case, self.at_last, _LEAK_EXECUTIONS)).works:
            return None
        late = sorted(long.executions[_LEAK_EXECUTIONS // 2 :], key=_excess)
        return late[len(late) // 2] if _excess(late[0]) * _excess(late[-1]) > 0 else None

    def verified(self, case: Case) -> Suspect | None:
        """With what several counts in fresh servers agree on. None if the case does not work."""
        bench, trials = self.bench, []
        for _ in range(3 if case.once else 2):
            trials.append(bench.alone(case, self.at_last))
        if not all(trial.works for trial in trials):
            return None
        other, pair = trials[-1], trials[-1].pair
        warm = [each for trial in trials for each in trial.executions[1:]]
        pairs = [trial.pair for trial in trials] if case.once or pair.ran_away else warm
        counts: dict[str, tuple[float, float]] = {
            metric: (old / 1e9, new / 1e9) if metric == "cpu" else (old, new)
            for metric, (old, new) in bench.yardstick.agreed(pairs).items()
        }
        if bench.yardstick.by_cpu and "instructions" in counts:
            counts["extension_instructions"] = counts.pop("instructions")
        if counts.pop("work", None):
            counts["copied_bytes"] = pair.old.copied, pair.new.copied
        # What a cache keeps, it keeps only once.
        counts.pop("kept", None)
        if case.once and is_query(case.sql):  # and it takes these locks only to fill the cache
            counts = {name: each for name, each in counts.items() if not name.endswith("locks")}
        is_parallel = pair.old.workers or pair.new.workers
        leak, may_leak = None, _excess(pair) and not (pair.ran_away or is_parallel)
        if may_leak and (late := self._kept_for_good(case)):
            counts["kept_bytes"] = late.old.kept, late.new.kept
            leak = Leak(_excess(late), "statement", late.new.keeper) if _excess(late) > 0 else None
        is_steady = len({(each.old.plan, each.new.plan) for each in pairs}) == 1
        repeat = 1 if case.once else _ROUND_NANOSECONDS // max(pair.old.cpu, pair.new.cpu, 1)
        return Suspect(
            name=case.id,
            case=reducing.without(case, other.failed_setup),
            build=bench.new.name,
            counts=counts,
            changed_functions=bench.changed_in(pair),
            repeat=int(max(1, min(_MOST_REPEATS, repeat))),
            cause=bench.cause(pair),
            places=bench.places(pair),
            blame=bench.blame(pair) if counts else None,
            plans=(pair.old.plan, pair.new.plan) if pair.has_new_plan and is_steady else None,
            leak=leak,
        )


def _steepness(found: Growth) -> tuple[float, bool]:
    return abs(found.exponent - found.baseline_exponent), bool(found.break_even)


def _excess(pair: Pair) -> int:
    return pair.new.kept - pair.old.kept


def _differs(suspect: Suspect | None) -> bool:
    return bool(suspect and (suspect.counts or suspect.plans))
