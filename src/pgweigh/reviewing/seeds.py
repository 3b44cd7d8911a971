"""The cases that a search starts from, each taken out of its batch to stand on its own."""

from __future__ import annotations

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from pgweigh.cases.plain import PLAIN_CASES
from pgweigh.counting.counts import Block
from pgweigh.deadline import Deadline
from pgweigh.reviewing.bench import Bench
from pgweigh.reviewing.sweep import Lead, Sweep
from pgweigh.search import reducing
from pgweigh.search.contrast import Pair, Trial
from pgweigh.search.family import Mutator, stems
from pgweigh.search.frontier import Tried
from pgweigh.search.mutation import Mutant
from pgweigh.search.ordering import grouped, interleaved, varied
from pgweigh.search.repetition import with_errors_caught
from pgweigh.search.settings import without_workers

_MOST_PLAIN_SEEDS = 36
_SHORTLIST = 300
_EVERYWHERE = 2000
_FEW = 6
_LONG_SETUP = 30
_FORMS_OF_A_PLAIN_CASE = 3
_MOST_SET_UP_WORK = 1_500_000_000
_LITTLE_WORK = 300_000
_NODES_WITHOUT_TABLES = {"Result", "ProjectSet", "FunctionScan", "ValuesScan", "Agg"}


def seeds(
    bench: Bench,
    mutator: Mutator,
    swept: Sweep,
    standing: Sequence[Lead],
    most: int,
    deadline: Deadline,
    *,
    is_whole: bool,
) -> list[Tried]:
    """With `most` of those that differ. Each has the simplest form that still does what it did.

    A first look has only a few others, in which a clock or a second execution may show more.
    """
    causes = grouped(standing, lambda lead: bench.group(lead.pair) or lead.name)
    leads = {_key(e): e for e in itertools.islice(interleaved(map(_varied, causes.values())), most)}
    differing = set(leads)
    for lead in _promising(bench, mutator, swept.inside):
        if len(leads) >= len(differing) + (_MOST_PLAIN_SEEDS if is_whole else _FEW):
            break
        leads.setdefault(_key(lead), lead)
    waiting = {key: _forms(lead, is_plain=key not in differing) for key, lead in leads.items()}
    found, seen = {}, set[str]()
    while waiting and deadline.remaining() > 0:
        forms = {}
        for key, own in waiting.items():
            if form := next((each for each in own if each.case.id not in seen), None):
                seen.add(form.case.id)
                forms[key] = form
        trials = bench.quickly([form.case for form in forms.values()], deadline)
        for (key, form), trial in zip(forms.items(), trials, strict=True):
            if _is_like(trial, leads[key].pair, bench, is_plain=key not in differing):
                seed, bare = (
                    reducing.without(c, trial.failed_setup) for c in (form.seed, form.case)
                )
                found[key] = Tried(replace(form, seed=seed, case=bare), trial)
        waiting = {key: waiting[key] for key in forms if key not in found}
    chosen = [found[key] for key in leads if key in found]
    trials = bench.quickly(PLAIN_CASES * (is_whole and len(swept.inside) > _EVERYWHERE), deadline)
    plain = [Tried(Mutant.of(trial.case), trial) for trial in trials if trial.works]
    return [*chosen[: len(differing)], *interleaved([chosen[len(differing) :], plain])]


def _key(lead: Lead) -> tuple[str, int]:
    return lead.batch.key, lead.index


def _varied(leads: Iterable[Lead]) -> Iterator[Lead]:
    return varied(leads, lambda lead: lead.batch.origin)


def _promising(bench: Bench, mutator: Mutator, inside: Sequence[Lead]) -> Iterator[Lead]:
    def best(merit: Callable[[Pair], float], among: Iterable[Lead] = ()) -> Iterator[Lead]:
        leads = heapq.nlargest(_SHORTLIST, among or steady, lambda lead: merit(lead.pair))
        return _varied(lead for lead in leads if merit(lead.pair) > 0)

    alone = [lead for lead in inside if not lead.pair.new.workers and lead.pair.new.work]
    steady = [lead for lead in alone if not lead.pair.new.trouble]
    edited = bench.change.edited if bench.change else set()
    suite = [lead for lead in steady if not lead.batch.is_derived]
    # Where few of a batch's calls execute the change, it is about those very functions.
    catalog = (lead for lead in steady if lead.batch.origin == "catalog")
    calls = grouped(catalog, lambda lead: lead.batch.key).values()
    users = (lead for lead in inside if lead.batch.is_users)
    yield from itertools.islice(best(lambda pair: pair.share, users), _MOST_PLAIN_SEEDS // 3)
    yield from interleaved(
        [
            best(lambda pair: bench.yardstick.lean(*pair)),
            _for_rare_blocks(inside, edited),
            best(lambda pair: pair.share),
            interleaved(own[::-1] for own in list(calls)[::-1] if len(own) <= _FEW),
            _with_the_patchs_words(steady, mutator),
            best(lambda pair: pair.new.changed, iter(suite)),
            best(lambda pair: pair.local_lean),
            best(lambda pair: pair.hoard / pair.new.work**0.5, alone),
            best(lambda pair: pair.new.changed, (e for e in steady if _is_simple(e))),
            best(lambda pair: pair.new.kept - pair.old.kept, alone),
            best(lambda pair: -bench.yardstick.lean(*pair)),
            varied(best(lambda pair: pair.share * len(pair.new.plan)), lambda e: e.pair.new.plan),
        ]
    )


def _is_simple(lead: Lead) -> bool:
    """It needs no table, and so its mutants cost little."""
    return lead.pair.new.work < _LITTLE_WORK and set(lead.pair.new.plan) <= _NODES_WITHOUT_TABLES


def _with_the_patchs_words(leads: Sequence[Lead], mutator: Mutator) -> Iterator[Lead]:
    """A word tells the more, the fewer cases have it."""
    shared = [stems(lead.batch.parts[lead.index].sql[:400]) & mutator.stems for lead in leads]
    cases = Counter(stem for own in shared for stem in own)
    merits = [sum(cases[stem] ** -0.5 for stem in sorted(own)) for own in shared]
    ranks = heapq.nlargest(_SHORTLIST, range(len(leads)), merits.__getitem__)
    return (leads[n] for n in varied((n for n in ranks if merits[n]), shared.__getitem__))


def _for_rare_blocks(leads: Sequence[Lead], edited: set[Block]) -> Iterator[Lead]:
    """One for each changed block: first the edited lines', and those that few sessions execute."""
    reaching: dict[Block, list[Lead]] = defaultdict(list)
    for lead in leads:
        for block in lead.pair.new.blocks or ():
            reaching[block].append(lead)
    covered: set[Block] = set()
    for block in sorted(reaching, key=lambda each: (each not in edited, len(reaching[each]), each)):
        if block not in covered:
            yield (lead := max(reaching[block], key=_fitness))
            covered.update(lead.pair.new.blocks or ())


def _fitness(lead: Lead) -> tuple[bool, float]:
    return not lead.pair.new.trouble, lead.pair.share


def _forms(lead: Lead, *, is_plain: bool) -> Iterator[Mutant]:
    """Only a case that differs is worth a long set-up."""
    own = with_errors_caught(lead.case) if lead.pair.new.trouble else lead.case
    cases = [*[without_workers(own)] * bool(lead.pair.new.workers), own]
    plans = *lead.pair.old.plan, *lead.pair.new.plan
    forms = interleaved(reducing.standalone(case, plans) for case in cases)
    distinct = (equal[0] for equal in grouped(forms, lambda form: form.case.id).values())
    if not is_plain:
        return distinct
    short = (m for m in distinct if len(m.case.setup) <= _LONG_SETUP and m.case.sql[:1] != "\\")
    return itertools.islice(short, _FORMS_OF_A_PLAIN_CASE)


def _is_like(trial: Trial, model: Pair, bench: Bench, *, is_plain: bool) -> bool:
    if not trial.works:
        return False
    pair, yardstick = trial.pair, bench.yardstick
    if not is_plain:
        same_way = yardstick.score(*pair) * yardstick.score(*model) > 0
        return pair.has_new_plan or (same_way and yardstick.tells_apart(pair))
    wanted = bench.change.edited.intersection(model.new.blocks or ()) if bench.change else set()
    is_cheap = trial.setup_instructions < _MOST_SET_UP_WORK
    return is_cheap and pair.new.changed > 0 and wanted <= (pair.new.blocks or {}).keys()
