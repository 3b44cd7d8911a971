"""What a search has tried, and which mutants it should try next."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pgweigh.counting.counts import Block
from pgweigh.search.contrast import ENOUGH_WORK, FAINT, Pair, Trial, Yardstick
from pgweigh.search.family import Mutator
from pgweigh.search.growth import HEAVY_WORK, urge_to_grow
from pgweigh.search.mutation import Mutant
from pgweigh.search.ordering import grouped, varied
from pgweigh.search.text import split_setup

_TRIAL_WORK = 25_000_000
_SESSION_WORK = 250_000_000
"""What it costs to try a mutant at all, and one with a set-up of its own, as if in instructions.
No choice goes by the clock, so a search can be repeated."""
_MOST_WORK = 2_000_000_000
_MOST_SET_UP_WORK = 8_000_000_000
_MOST_STEPS = 4
_FACTOR = 4
_PARENTS = 6
_BETTER = 1.2
_UNTRIED = 6
_PROVEN = 0.02
_TRANSPLANTS = 2
_DENSER = 1.6


class Tried(NamedTuple):
    mutant: Mutant
    trial: Trial

    @property
    def pair(self) -> Pair:
        return self.trial.pair


@dataclass(eq=False)
class _Node:
    tried: Tried
    parent: _Node | None
    merits: dict[str, float]
    work: int
    urge: float = 0.0
    """To try its newest size larger."""
    newest: int = 0
    """The position of the step that sets it apart from its parent."""
    children: int = 0
    offers: list[_Child] | None = None

    def excels(self, merit: str) -> bool:
        """Otherwise its last step is just ballast."""
        return self.merits[merit] > max(
            FAINT, _BETTER * self.parent.merits[merit] if self.parent else 0
        )


@dataclass(eq=False)
class _Child:
    mutant: Mutant
    parent: _Node
    position: int
    cost: float
    promise: float = 1.0

    @property
    def kind(self) -> str:
        return self.mutant.steps[self.position].key[0]


@dataclass
class Frontier:
    mutator: Mutator
    yardstick: Yardstick
    edited: set[Block]
    """The blocks of the very lines that the patch changes."""
    chance: random.Random
    width: int = 1
    limits_crossed: set[int] = field(default_factory=set)
    """Those of the patch on whose two sides one case took different ways through its code."""

    def __post_init__(self) -> None:
        self._nodes: list[_Node] = []
        self._seen: set[str] = set()
        self._waiting: list[_Child] = []
        self._records: dict[Block, tuple[float, _Node]] = {}
        """For each block, the case that spends the largest share of its work there."""
        self._visits = Counter[Block]()
        self._tries, self._successes = Counter[str](), Counter[str]()
        self._at_edges: dict[object, dict[int, frozenset[Block]]] = {}

    @property
    def pool(self) -> list[Tried]:
        return [node.tried for node in self._nodes]

    def plant(self, seeds: Iterable[Tried]) -> None:
        for seed in seeds:
            self._seen.add(seed.mutant.case.id)
            node = self._add(seed, None)
            if seed.mutant.steps and self.yardstick.tells_apart(seed.pair):  # it was shrunk
                node.urge = 1 + node.merits["worse"]

    def next_generation(self, budget: float) -> list[Mutant]:
        """The worst, the best, the busiest and the newest each get a share of the work."""
        seeds = [node for node in self._nodes if not node.parent]
        lanes: list[tuple[float, Iterator[_Child]]] = [
            (0.25, self._resized(lambda urge: urge >= 1)),
            (0.1, self._resized(lambda urge: 0 < urge < 1)),
            (0.05, self._transplanted(seeds)),
            (0.1, self._from_best("worse")),
            (0.07, self._from_best("hoards")),
            (0.08, self._from_best("worse for its size")),
            (0.05, self._from_best("better")),
            (0.1, self._from_record_holders()),
            (0.2, self._children(seeds, evenness=10)),
        ]
        self._waiting, left, set_ups = [], 0.0, set()
        for share, children in lanes:
            left += share * budget
            while left > 0 and (child := next(children, None)):
                if child.cost < budget and (key := child.mutant.case.id) not in self._seen:
                    self._seen.add(key)
                    self._waiting.append(child)
                    shared = split_setup(child.mutant.case)[0]
                    is_extra = shared not in set_ups and child.cost < _SESSION_WORK
                    left -= min(child.cost + is_extra * _SESSION_WORK, budget / 6)
                    set_ups.add(shared)
        return [child.mutant for child in self._waiting]

    def record(self, trials: Sequence[Trial]) -> None:
        """The trials of that generation."""
        for child, trial in zip(self._waiting, trials, strict=True):
            self._tries[child.kind] += 1
            if not trial.works or trial.failed_setup or trial.is_fluke:
                continue
            node, step = (
                self._add(Tried(child.mutant, trial), child.parent),
                child.mutant.steps[child.position],
            )
            node.newest = child.position
            earlier = child.parent.tried.mutant.steps[child.position : child.position + 1]
            if step.size:
                before = earlier[0].size if earlier else 0
                node.urge = urge_to_grow(
                    step, trial.pair, before, child.parent.tried.pair, self.yardstick
                )
                self._note_edge(node)
            is_holder = any(holder is node for _, holder in self._records.values())
            self._successes[child.kind] += (
                is_holder or node.excels("worse") or node.excels("hoards")
            )

    def _add(self, tried: Tried, parent: _Node | None) -> _Node:
        pair = tried.pair
        lean, local = self.yardstick.lean(*pair), pair.local_lean
        merits = {
            "worse": lean + 0.1 * pair.has_new_plan,
            "hoards": max(0, pair.hoard) ** 0.5 / (1 + pair.new.work) ** 0.25,
            "worse for its size": local,
            "better": -lean - 0.1 * local,
        }
        steadiness = 0.2 if pair.new.workers else 1
        merits = {name: steadiness * value for name, value in merits.items()}
        node = _Node(tried, parent, merits, max(map(self.yardstick.effort, pair)))
        for side in pair:
            self._visits.update((side.blocks or {}).keys())
            for block, count in (side.blocks or {}).items():
                density = count / (side.work + _TRIAL_WORK / 100)
                if block not in self._records or density > _DENSER * self._records[block][0]:
                    self._records[block] = density, node
        self._nodes.append(node)
        return node

    def _note_edge(self, node: _Node) -> None:
        mutant = node.tried.mutant
        if (size := mutant.steps[node.newest].size) in self.mutator.edges:
            key = mutant.seed.id, tuple(step.key for step in mutant.steps)
            ways = self._at_edges.setdefault(key, {})
            ways[size] = frozenset(self.edited.intersection(node.tried.pair.new.blocks or ()))
            for limit in self.mutator.limits:
                if len({ways[n] for n in (limit - 1, limit, limit + 1) if n in ways}) > 1:
                    self.limits_crossed.add(limit)

    def _resized(self, is_wanted: Callable[[float], bool]) -> Iterator[_Child]:
        """Larger where that promises more, smaller where it gains, and at the patch's limits."""

        def eagerness(node: _Node) -> float:
            cost = _SESSION_WORK + node.work + node.tried.trial.setup_instructions
            return node.urge * math.pow(node.tried.mutant.commonness / cost, 0.3)

        eager = sorted((n for n in self._nodes if is_wanted(n.urge)), key=eagerness, reverse=True)
        for node in varied(eager, lambda n: n.tried.mutant.steps[n.newest].key[0]):
            mutant, at, node.urge = node.tried.mutant, node.newest, 0
            size, set_up = mutant.steps[at].size, node.tried.trial.setup_instructions
            room = min(_MOST_WORK / max(1, node.work), _MOST_SET_UP_WORK / max(1, set_up))
            sizes = [size * (_FACTOR if room > 2 * _FACTOR else 2)] * (room > 2)
            if node.work < ENOUGH_WORK and not mutant.steps[at].is_last:
                sizes += [edge for edge in self.mutator.edges if edge < _FACTOR * size]
                sizes += [1, size // 8] * (node.merits["better"] > FAINT)
            for other in filter(None, sizes):
                if child := self.mutator.resized(mutant, at, other):
                    factor = max(1, other / size)
                    yield _Child(child, node, at, _cost(node, child, factor, factor))

    def _transplanted(self, seeds: Sequence[_Node]) -> Iterator[_Child]:
        """A size that has made one case worse may do far more to a plainer one."""
        grown = (
            n for n in self._nodes if n.parent and n.excels("worse") and n.merits["worse"] > _PROVEN
        )
        steps = (
            n.tried.mutant.steps[n.newest] for n in sorted(grown, key=lambda n: -n.merits["worse"])
        )
        kinds = grouped((s for s in steps if s.size and not s.is_last), lambda step: step.key[0])
        plain = sorted(seeds, key=lambda n: n.work + n.tried.trial.setup_instructions)
        for step, *_ in list(kinds.values())[:_TRANSPLANTS]:
            for node in plain:
                child = next((c for c in self._untried(node) if c.kind == step.key[0]), None)
                if not child:
                    continue
                if larger := self.mutator.resized(child.mutant, child.position, step.size):
                    factor = max(1, step.size / child.mutant.steps[-1].size)
                    yield _Child(larger, node, child.position, child.cost * math.sqrt(factor))

    def _from_best(self, merit: str) -> Iterator[_Child]:
        return self._from_first({n: n.merits[merit] for n in self._nodes if n.excels(merit)})

    def _from_record_holders(self) -> Iterator[_Child]:
        """A block counts the more if the patch edits it, and the fewer cases reach it."""
        merits: dict[_Node, float] = {}
        for block, (_, node) in self._records.items():
            weight = (10 if block in self.edited else 1) / self._visits[block] ** 0.5
            merits[node] = merits.get(node, 0) + weight
        return self._from_first({node: math.sqrt(merit) for node, merit in merits.items()})

    def _from_first(self, merits: dict[_Node, float]) -> Iterator[_Child]:
        def value(node: _Node) -> float:
            bulk = math.sqrt(1 + node.work / ENOUGH_WORK) * (1 + len(node.tried.mutant.steps) / 2)
            return merits[node] / (1 + node.children / 15) / bulk

        small = (n for n in merits if n.work < HEAVY_WORK or not n.parent)
        is_open = (n for n in small if len(n.tried.mutant.steps) < _MOST_STEPS)
        ranked = sorted((n for n in is_open if not n.tried.pair.ran_away), key=value, reverse=True)
        parents = list(varied(ranked, _family))[: _PARENTS * self.width]
        yield from self._children(parents, evenness=2)

    def _children(self, parents: Sequence[_Node], evenness: int) -> Iterator[_Child]:
        """The most promising for their cost first. Each further one of a kind counts for less."""
        worths: dict[_Child, float] = {}
        for rank, node in enumerate(parents):
            for child in self._untried(node):
                # Every size deserves a try or two, since any may be the one that hurts.
                hope = _UNTRIED if child.mutant.steps[-1].size else 0
                tries = self._tries[child.kind]
                rate = (self._successes[child.kind] + 1) / (tries + 2) + hope / (1 + tries)
                worth = (
                    child.promise * math.sqrt(rate / child.cost) / (evenness * self.width + rank)
                )
                worths[child] = worth * self.chance.lognormvariate(0, 0.3)
        places = Counter[str]()
        for child in sorted(worths, key=worths.__getitem__, reverse=True):
            places[child.kind] += 1
            worths[child] /= math.pow(places[child.kind], 0.3)
        for child in sorted(worths, key=worths.__getitem__, reverse=True):
            self._untried(child.parent).remove(child)
            child.parent.children += 1
            yield child

    def _untried(self, node: _Node) -> list[_Child]:
        if node.offers is None:
            node.offers = list(self._offers(node))
        return node.offers

    def _offers(self, node: _Node) -> Iterator[_Child]:
        mutant = node.tried.mutant
        for each in self.mutator.offers(mutant, node.tried.pair.new.plan, node.work):
            child, factor = mutant.then(each), each.size if each.multiplies else 1 + bool(each.size)
            if child.case != mutant.case:
                yield _Child(
                    child, node, len(mutant.steps), _cost(node, child, factor, 1), each.promise
                )


def _family(node: _Node) -> object:
    """Another value makes another case, where another size makes the same one larger."""
    mutant = node.tried.mutant
    return mutant.seed.id, *(step.key for step in mutant.steps[:1] if not step.size)


def _cost(parent: _Node, child: Mutant, work_factor: float, set_up_factor: float) -> float:
    shared = split_setup(parent.tried.mutant.case)[0]
    is_apart = child.case.once or split_setup(child.case)[0] != shared
    set_up = _SESSION_WORK + set_up_factor * parent.tried.trial.setup_instructions
    return _TRIAL_WORK + 2 * work_factor * parent.work + is_apart * set_up
