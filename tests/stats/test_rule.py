import numpy as np
import pytest
from scipy import stats as reference

from pgweigh import stats

WOBBLE = np.array([2, -3, 1, -1, 3, -2, 0, 0]) / 1000


def changes_of(*rows):
    rounds = np.array(rows, float)
    return stats.summarise(rounds, stats.slow_rounds(rounds))


def test_a_row_alone_has_the_plain_estimate():
    values = np.random.default_rng(0).exponential(size=9)
    changes, plain = changes_of([*values, np.nan]), stats.estimate(values.tolist())
    assert [*changes.mean, *changes.half_width] == pytest.approx([plain.mean, plain.half_width])


def test_more_comparisons_and_more_looks_need_more_evidence():
    changes = changes_of(0.035 + 9 * WOBBLE[:6])
    assert stats.Rule(0.02, 1, sequential=False).evidence(changes) >= 1
    assert stats.Rule(0.02, 20, sequential=False).evidence(changes) < 1
    assert stats.Rule(0.02, 1, sequential=True).evidence(changes) < 1


def test_a_certain_change_below_the_threshold_is_same():
    rule, changes = stats.Rule(0.02, 1, sequential=True), changes_of(0.01 + WOBBLE / 10)
    assert (rule.is_same(changes), rule.evidence(changes)) == (True, 0)


def test_one_look_finds_what_benjamini_and_yekutieli_find():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4)) + rng.uniform(0, 8, (60, 1))
    evidence = stats.Rule(0, 60, sequential=False).evidence(changes_of(*values))
    chances = reference.ttest_1samp(values, 0, axis=1).pvalue
    expected = reference.false_discovery_control(chances, method="by") <= stats.ALPHA
    assert 10 < expected.sum() < 50
    assert ((evidence >= 1 / stats.discoveries(evidence)) == expected).all()


@pytest.mark.parametrize(
    ("shifts", "aside"),
    [
        ({3: 0.1}, [3]),
        ({3: -0.06}, [3]),
        ({3: 0.01}, []),
        ({3: 0.5}, []),
        ({3: 0.1, 5: 0.1}, []),
    ],
)
def test_only_a_rare_round_of_a_slow_servers_size_is_set_aside(shifts, aside):
    values = WOBBLE + [shifts.get(at, 0) for at in range(8)]
    assert np.flatnonzero(stats.slow_rounds(values[None])).tolist() == aside


def test_many_rows_together_show_a_slow_server_that_none_shows_alone():
    values = np.random.default_rng(0).normal(0, 0.04, (50, 8))
    values[:, 2] += 0.08
    assert (stats.slow_rounds(values) == (np.arange(8) == 2)).all()


def test_rows_borrow_only_noise_that_they_do_not_share():
    rng = np.random.default_rng(0)
    own = rng.normal(0, 0.01, (200, 4))
    apart, together = (changes_of(*own + shared * WOBBLE[:4]) for shared in (0, 30))
    assert np.median(stats.moderated([apart])[0].borrowed) >= 4
    assert not stats.moderated([together])[0].borrowed.any()
