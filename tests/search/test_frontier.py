"""The choices of a search, against builds whose work is a formula of a mutant's sizes."""

import random

from pgweigh.counting.counts import Counts
from pgweigh.model import Case
from pgweigh.search.contrast import Pair, Trial, Yardstick
from pgweigh.search.family import Mutator
from pgweigh.search.frontier import Frontier, Tried
from pgweigh.search.mutation import Mutant

SEED = Case("test", "title", ("create table a (x int);",), "select x from a where x in (1, 2);")
YARDSTICK = Yardstick(0.03)
SHORT, LONG = (1, 0), (1, 1)


def search(counts, seed=0, mutator=None):
    """`counts` gives a pair for the sizes by their words. Returns the frontier."""

    def trial(mutant):
        return Trial(mutant.case, (counts({step.key[0]: step.size for step in mutant.steps}),))

    frontier = Frontier(mutator or Mutator(), YARDSTICK, {SHORT, LONG}, random.Random(seed))
    frontier.plant([Tried(Mutant.of(SEED), trial(Mutant.of(SEED)))])
    for _ in range(6):
        frontier.record([trial(mutant) for mutant in frontier.next_generation(16e9)])
    return frontier


def quadratic(sizes):
    length = sizes.get("values in a list", 2)
    work = 100_000 + 5000 * length
    return Pair(Counts(instructions=work), Counts(instructions=work + 3 * length * length))


def worst(frontier):
    return max(frontier.pool, key=lambda tried: YARDSTICK.score(*tried.pair))


def test_a_faint_quadratic_term_is_grown_until_it_is_plain():
    found = worst(search(quadratic))
    assert found.pair.new.work > 1.5 * found.pair.old.work


def test_a_few_leaked_bytes_are_grown_until_they_pass_the_peak():
    def leaking(sizes):
        turns = sizes.get("rescans", 1)
        old = Counts(instructions=100_000 + 1000 * turns, memory=50_000, held=90_000)
        memory, held = max(50_000, 32 * turns), 90_000 + 32 * turns
        return Pair(old, Counts(instructions=old.instructions, memory=memory, held=held))

    assert worst(search(leaking)).pair.new.memory > 1 << 20


def test_both_sides_of_a_limit_in_the_patch_are_tried():
    def stepped(sizes):
        length = sizes.get("values in a list", 2)
        counts = Counts(instructions=100_000, blocks={SHORT if length < 8 else LONG: length})
        return Pair(counts, counts)

    assert search(stepped, mutator=Mutator(limits=(8, 50))).limits_crossed == {8}


def test_the_seed_decides_the_mutants():
    def steps(seed):
        return [tried.mutant.steps for tried in search(quadratic, seed).pool]

    assert steps(1) == steps(1) != steps(2)
