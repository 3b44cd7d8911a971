import random
from statistics import fmean

import pytest

from pgweigh.stats import pooled_half_width


@pytest.mark.parametrize("shared", [0.0, 0.3, 3.0])
def test_the_interval_holds_the_truth_however_much_noise_the_rows_share(shared):
    chance, held = random.Random(1), 0
    for _ in range(600):
        of_round = [chance.gauss(0, shared) for _ in range(12)]
        lengths = [chance.choice([5, 6, 12]) for _ in range(15)]
        rows = [{n: of_round[n] + chance.gauss(0, 1) for n in range(count)} for count in lengths]
        mean = fmean(fmean(row.values()) for row in rows)
        held += abs(mean) <= pooled_half_width(rows, [1] * len(rows))
    assert 0.92 < held / 600 < 0.995
