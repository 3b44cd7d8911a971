"""The bisector's decisions, on histories that are only lists of times and counts."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgweigh
from pgweigh.analysis import Result
from pgweigh.bisect import Bisector, Commit, Plan, read_plan
from pgweigh.bisect.counts import Count
from pgweigh.errors import RunFailed
from pgweigh.report.bisection import render_bisection


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    (script := tmp_path_factory.mktemp("script") / "t.sql").write_text("select 1;")
    return pgweigh.load_study(script, builds=["18"]).model_dump(mode="json")


def step_at(number, size=1.2, last=16):
    return [size if n >= number else 1.0 for n in range(last + 1)]


class History:
    """A time of None is a commit that does not start. A count may be given as a Count."""

    def __init__(self, study, directory, times, counts, metric=("time", "time", "lower")):
        self.directory, self.times, self.counts, self.metric = directory, times, counts, metric
        self.counted, self.runs = [], {}
        commits = tuple(Commit(f"{n:010}", str(n)) for n in range(len(times)))
        Plan(study, commits, {}).save(directory)

    def weigh(self, study, place):
        baseline, *others = names = [build.name for build in study.builds]
        assert self.runs.setdefault(place.name, names) == names
        for name in names:
            if self.times[int(name)] is None:
                raise RunFailed(f"{name} does not start")
        return SimpleNamespace(results=[self.result(baseline, n) for n in others], failures=[])

    def result(self, baseline, build):
        ratio = self.times[int(build)] / self.times[int(baseline)]
        metric, kind, better = self.metric
        return Result(
            *("t", "step", {}, metric, "s", baseline, build, 0.02, kind, better),
            ratio=ratio,
            interval=(ratio * 0.999, ratio * 1.001),
            changed=abs(ratio - 1) > 0.02,
        )

    def count(self, order):
        self.counted.append(number := int(order.study.builds[0].name))
        found = self.counts[number]
        return found if isinstance(found, Count) else Count(1e6 * found, "counted")

    def bisect(self):
        plan = read_plan(self.directory)
        return Bisector(plan, self.directory, self.weigh, self.count, lambda _: None).run()


def test_counts_that_show_the_change_leave_only_the_ends_and_one_pair_to_time(study, tmp_path):
    history = History(study, tmp_path, step_at(11), step_at(11))
    outcome = history.bisect()
    assert (outcome.culprit.subject, outcome.share, outcome.timed_because) == ("11", 1, None)
    assert list(history.runs) == ["ends", "suspect"]
    assert history.counted == [0, 16, 8, 12, 10, 11]
    assert "by its instructions" in render_bisection(outcome, "text")


def test_more_instructions_show_a_fall_in_a_rate(study, tmp_path):
    history = History(study, tmp_path, step_at(5, 0.8), step_at(5), ("tps", "time", "higher"))
    assert history.bisect().culprit.subject == "5"
    assert list(history.runs) == ["ends", "suspect"]


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (step_at(3, 1.01), "at +1.0%, do not show"),
        (step_at(3, 0.5), "at -50.0%, do not show"),
        ([0] * 17, "no code that has counters"),
        ([Count(failure="it does not link")] * 17, "it does not link"),
    ],
)
def test_counts_that_do_not_show_the_change_guide_nothing(study, tmp_path, counts, words):
    history = History(study, tmp_path, step_at(11), counts)
    outcome = history.bisect()
    assert outcome.culprit.subject == "11"
    assert set(history.counted) <= {0, 16}
    assert {probe.weighed_by for probe in outcome.probes} == {"timing"}
    assert words in " ".join(render_bisection(outcome, "text").split())


def test_a_change_in_wal_is_not_counted_in_instructions(study, tmp_path):
    history = History(study, tmp_path, step_at(11), step_at(3), ("wal_bytes", "count", "lower"))
    assert history.bisect().culprit.subject == "11"
    assert not history.counted


def test_a_spread_change_is_called_so_whatever_the_counts_say(study, tmp_path):
    outcome = History(study, tmp_path, [1.0, 1.1, 1.2, 1.3], step_at(2, last=3)).bisect()
    assert outcome.spread
    assert outcome.share < 0.4


def test_a_plan_of_format_1_goes_on_by_timing_under_the_old_names(study, tmp_path):
    history = History(study, tmp_path, step_at(1, last=2), step_at(1, last=2))
    stored = json.loads((tmp_path / "bisect.json").read_text())
    del stored["may_count"]
    (tmp_path / "bisect.json").write_text(json.dumps(stored | {"format": 1}))
    assert history.bisect().culprit.subject == "1"
    assert (history.counted, list(history.runs)) == ([], ["ends", "probe-0000000001", "culprit"])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(data=st.data(), last=st.integers(1, 20))
def test_no_count_gets_the_wrong_commit_named_or_is_made_twice(study, data, last):
    culprit, decoy = data.draw(st.integers(1, last)), data.draw(st.integers(1, last))
    times, counts = step_at(culprit, last=last), step_at(decoy, last=last)
    troubles = st.sampled_from(["no compile", "no start", "no count", "other method", "no time"])
    mishaps = data.draw(st.dictionaries(st.integers(1, last), troubles, max_size=4))
    for number in mishaps.keys() - {last}:
        if (mishap := mishaps[number]) == "other method":
            counts[number] = Count(5.0, "perf")
        elif mishap != "no time":
            counts[number] = Count(failure=mishap, broken=mishap == "no compile")
        if mishap in ("no compile", "no start", "no time"):
            times[number] = None
    with tempfile.TemporaryDirectory() as directory:
        history = History(study, Path(directory), times, counts)
        outcome = history.bisect()
        assert history.bisect() == outcome
    suspects = [int(commit.subject) for commit in outcome.suspects]
    assert culprit in suspects
    assert all(times[number] is None for number in suspects[:-1])
    assert outcome.share == 1
    assert len(history.counted) == len(set(history.counted))
