from made_up_runs import POINT, near, rounds, run

from pgweigh.analysis import analyse
from pgweigh.model import Ending, Outline, Usage
from pgweigh.report import render


def test_the_named_rows_and_the_rest_add_up_to_the_total():
    noisy = [0.6 * factor for factor in (2, 0.5, 1.6, 0.625, 3, 1 / 3)]
    cells = {
        "clear": {"master": near(0.1), "patch": near(0.2)},
        "noisy": {"master": near(0.9), "patch": noisy},
    }
    usages = tuple(Usage(shape=name, calls=10, seconds=1, step=name) for name in cells)
    outline = Outline(POINT, tuple(cells), query_set=True, application=usages)
    records = [outline, *rounds(cells), Ending(POINT, "settled")]
    text = " ".join(render(analyse(run(records))).split())
    assert "from 10.0 s to 8.00 s" in text
    assert '"clear" +10.0% and all others together -30.0%' in text
