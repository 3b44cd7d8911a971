import pytest
from made_up_runs import build, manifest, near, rounds, run

from pgweigh.analysis import analyse, count_comparisons, is_settled, wants_layouts
from pgweigh.model import Note

CLEAR = {"master": [1.0] * 6, "patch": near(1.5)}
NOISY = {"master": [1.0] * 6, "patch": [0.8, 1.3, 1.0, 0.7, 1.2, 1.1]}


def test_it_looks_only_after_five_rounds_and_a_full_rotation():
    done = rounds({"q": CLEAR})
    assert [n for n in range(7) if is_settled(manifest(), done[:n], 1)] == [6]


def test_disturbed_rounds_neither_count_nor_spoil():
    noisy = rounds({"q": NOISY}, first=6, disturbance="steal")
    assert is_settled(manifest(), rounds({"q": CLEAR}) + noisy[:3], 1)
    assert not is_settled(manifest(), rounds({"q": CLEAR})[:4] + noisy[:2], 1)


def test_one_open_cell_holds_the_point_up_unless_it_is_void_or_a_percentile():
    done = rounds({"q": CLEAR, "r": NOISY})
    assert count_comparisons(manifest(), done) == 2
    assert not is_settled(manifest(), done, 2)
    assert is_settled(manifest(), done, 2, [Note("Failed.", "r", level="voids")])
    assert is_settled(manifest(), rounds({"q": CLEAR, ("q", "latency_p99"): NOISY}), 2)


def test_one_build_alone_settles_when_its_value_is_known():
    assert is_settled(manifest(["patch"]), rounds({"q": CLEAR}), 1)
    assert not is_settled(manifest(["patch"]), rounds({"q": NOISY}), 1)


@pytest.mark.parametrize(
    ("patch", "verdict"),
    [([1.004e9, 1.00401e9], "worse"), ([1e9, 1.00001e9], "same"), ([1.004e9, 1.006e9], None)],
)
def test_nearly_constant_instructions_settle_with_a_verdict_in_two_rounds(patch, verdict):
    cells = {("q", "instructions"): {"master": [1e9, 1e9], "patch": patch}}
    done = rounds(cells, purpose="instructions")
    assert not is_settled(manifest(), done[:1], 500)
    assert is_settled(manifest(), done, 500) == bool(verdict)
    assert analyse(run(done)).results[0].verdict == (verdict or "unclear")


@pytest.mark.parametrize(
    ("metric", "factor", "patch", "wanted"),
    [
        ("time", 1.03, build("patch"), True),
        ("time", 0.97, build("patch"), True),
        ("time", 1.0, build("patch"), False),
        ("time", 1.1, build("patch"), False),
        ("wal_bytes", 1.03, build("patch"), False),
        ("time", 1.03, build("patch", origin="prebuilt"), False),
        ("time", 1.03, build("patch", identity="master"), False),
    ],
)
def test_only_small_changes_in_time_of_relinkable_code_want_layouts(metric, factor, patch, wanted):
    done = rounds({("q", metric): {"master": [1.0] * 6, "patch": near(factor)}})
    assert wants_layouts(manifest(["master", patch]), done, 1) == wanted
