import math
import random

import pytest

from pgweigh.model import Case, Suspect
from pgweigh.reviewing.moves import Move
from pgweigh.series import creep, fixes
from pgweigh.series.queue import lineage

SUSPECT = Suspect("s", Case("suite", "case", (), "select 1;"), "build")


def search(levels, regression, ratios, likely=()):
    """Answers each question from the true level at each commit."""
    while span := fixes.next_span(regression, ratios, 0.03, len(levels) - 1, likely):
        assert span not in ratios
        ratios[span] = levels[span[1]] / levels[span[0]]
    return fixes.fix_of(regression, ratios, 0.03)


@pytest.mark.parametrize("seed", range(200))
def test_the_fix_is_found_in_few_questions_however_the_range_grows(seed):
    chance = random.Random(seed)
    length = chance.randrange(2, 400)
    start = chance.randrange(length - 1)
    fix = chance.choice([None, chance.randrange(start + 1, length)])
    levels = [1.5 if start <= n < (fix or length) else 1 for n in range(length)]
    regression, ratios = fixes.Regression("key", start, SUSPECT, "instructions", 1.5), {}
    likely = chance.sample(range(length), 2)
    search(levels[: chance.randrange(start + 1, length + 1)], regression, ratios, likely)
    assert search(levels, regression, ratios, likely) == (fix and (fix - 1, fix))
    assert len(ratios) <= (math.log2(length) + 7 if fix else 2)


def test_a_likely_fix_takes_two_questions():
    regression, ratios = fixes.Regression("key", 0, SUSPECT, "instructions", 2), {}
    assert search([2] * 70 + [1] * 30, regression, ratios, [70]) == (69, 70)
    assert len(ratios) == 2


@pytest.mark.parametrize(
    "levels", [[100, 100, 10], [1.5, 1.25, 1.25], [2, 1.4, 1], [1.031, 1.029, 1.029]]
)
def test_a_commit_that_undoes_only_a_part_is_no_fix(levels):
    regression = fixes.Regression("key", 0, SUSPECT, "instructions", levels[0])
    assert search(levels, regression, {}) is None


def test_a_leak_is_fixed_when_nothing_is_kept():
    leak = Suspect("s", SUSPECT.case, "build", {"kept_bytes": (0, 480), "cpu": (1, 9000)})
    regression = fixes.Regression("key", 0, leak, *fixes.grown_count(leak))
    assert regression.metric == "kept_bytes"
    assert regression.is_undone_by(fixes.count_ratio(480, 0), 0.03)
    assert not regression.is_undone_by(fixes.count_ratio(480, 48), 0.03)


def crept(**ratios_by_case):
    by_commit = {}
    for key, ratios in ratios_by_case.items():
        for commit, ratio in ratios.items():
            move = Move(key, "suite", key, ratio, False, is_derived=key.startswith("test"))
            by_commit.setdefault(commit, []).append(move)
    courses = creep.courses((str(n), moves) for n, moves in sorted(by_commit.items()))
    found = creep.creeps(courses.values(), 0.03)
    return {each.move.key: [int(step.commit) for step in each.steps] for each in found}


def test_creep_is_put_on_the_commits_that_contributed_and_no_other():
    steps = dict.fromkeys(range(10), 1.005)
    others = {11: 1.001, 12: 1.4, 13: 1 / 1.4, 14: 1.02, 15: 1 / 1.02}
    assert crept(case=steps | others) == {"case": list(range(10))}


def test_many_tiny_steps_are_all_named():
    assert crept(case=dict.fromkeys(range(60), 1.0011)) == {"case": list(range(60))}


def test_neither_one_leap_nor_creep_that_was_won_back_is_creep():
    assert (
        crept(leap={1: 1.5, 2: 1.002}, won={1: 1.02, 2: 1.02, 3: 0.8}, slow={1: 1.01, 2: 1.01})
        == {}
    )


def test_cases_that_crept_through_the_same_commits_are_one_creep():
    found = crept(
        test={1: 1.029, 2: 1.029},
        step={1: 1.025, 2: 1.015},
        other={2: 1.005, 3: 1.02, 4: 1.02},
    )
    assert found == {"step": [1, 2], "other": [2, 3, 4]}


@pytest.mark.parametrize(
    ("earlier", "later", "is_alike"),
    [
        ("p/v1-0001-Sort.patch", "p/v12-0001-Sort.patch", True),
        ("sort.patch", "sort-v2.patch", True),
        ("sort/v2", "sort/v3", True),
        ("t248641_9", "t248641_24", True),
        ("cfbot/cf/4001", "cfbot/cf/4002", False),
        ("ipv4.patch", "ipv6.patch", False),
        ("v1-0001-Sort.patch", "v2-0001-Hash.patch", False),
    ],
)
def test_versions_of_a_patch_are_told_by_their_names(earlier, later, is_alike):
    (stem, version), (other, number) = lineage(earlier), lineage(later)
    assert (stem == other and version < number) == is_alike
