import contextlib
import threading
from dataclasses import replace

import pytest

from pgweigh import process
from pgweigh.cluster import Group, procfs
from pgweigh.deadline import Deadline
from pgweigh.engine.agreement import disagreements
from pgweigh.errors import BadInput
from pgweigh.model import Point, Round, RoundSpec, Sample
from pgweigh.probes.behaviour import Behaviour
from pgweigh.schedules import Conditions, StepPlan, choose_plans, rotated, schedule_of, sized
from pgweigh.workloads import Step

BUSY = Behaviour(seconds=0.001, cpu=0.001)
LONG = Behaviour(seconds=0.5, cpu=0.5)
WAITS = Behaviour(seconds=0.1, cpu=0.01, waiting=0.09)
WAITS_IN_A_CROWD = Behaviour(seconds=1.0, cpu=0.1, waiting=0.02, queued=0.88)
PARALLEL = Behaviour(seconds=0.1, cpu=0.18, parallel=True)
WRITES = Behaviour(seconds=9, cpu=4, waiting=5, disk_bytes=2e9)


def chosen(first, second=None, conditions=None, **step):
    steps = [Step("s", behaviour={"a": first, "b": second or first}, **step)]
    (plan,), notes = choose_plans(steps, Conditions(2, **conditions or {}))
    return sized(plan, 2.0), " ".join(note.text for note in notes)


def plan(first, second=None, requested=None, **step):
    return chosen(first, second, {"requested": requested}, **step)[0]


@pytest.mark.parametrize(
    ("other", "schedule", "pinned"),
    [
        (BUSY, "duet", True),
        (WAITS, "alternate", True),
        (WAITS_IN_A_CROWD, "alternate", True),
        (PARALLEL, "alternate", False),
        (WRITES, "solo", False),
    ],
)
def test_auto_picks_a_duet_only_if_every_build_qualifies(other, schedule, pinned):
    found = plan(BUSY, other)
    assert (found.schedule, found.pinned) == (schedule, pinned)


def test_solo_comes_with_its_reason_and_overruling_it_with_a_warning():
    assert "one at a time, which is noisier, since it must" in chosen(BUSY, solo="it must")[1]
    found, notes = chosen(LONG, conditions={"requested": "alternate"}, solo="it must")
    assert found.schedule == "alternate"
    assert "paired although it must" in notes


@pytest.mark.parametrize("earlier", ["duet", "alternate", "solo"])
def test_a_resumed_run_keeps_its_schedule(earlier):
    assert chosen(BUSY, WAITS, {"earlier": {"s": earlier}})[0].schedule == earlier


@pytest.mark.parametrize(("solo", "reason"), [("it must", "it must"), (None, "was resumed")])
def test_a_resumed_run_still_says_that_it_was_not_paired(solo, reason):
    notes = chosen(BUSY, conditions={"earlier": {"s": "solo"}}, solo=solo)[1]
    assert "one at a time" in notes
    assert reason in notes


def test_a_duet_cannot_be_forced_on_a_step_that_waits():
    with pytest.raises(BadInput, match="waits"):
        plan(BUSY, WAITS, requested="duet")


def test_a_step_that_writes_runs_once_with_no_warm_up():
    found = plan(BUSY)
    assert (found.turns, found.warmup, found.filling) == ((1,), 0, "none")


def test_a_query_is_warmed_up_however_long_it_takes():
    assert plan(Behaviour(seconds=100, cpu=100), repeatable=True).warmup == 1


@pytest.mark.parametrize("repeat", [1, 7, 50, 1001])
def test_a_given_number_of_repeats_is_kept_exactly(repeat):
    assert sum(plan(BUSY, repeat=repeat, repeatable=True).turns) == repeat


def test_a_first_execution_is_not_diluted_by_filling():
    assert plan(BUSY, repeat=1, warmup=0, repeatable=True).filling == "uncounted"


def test_only_a_long_step_that_may_be_paused_is_sliced():
    assert plan(LONG, requested="alternate").sliced
    assert plan(PARALLEL).sliced
    assert not plan(LONG, requested="alternate", pausable=False).sliced
    assert not plan(BUSY, requested="alternate").sliced
    assert not plan(LONG, requested="solo").sliced


def test_a_parallel_step_that_also_waits_is_not_sliced():
    assert not plan(Behaviour(seconds=1, cpu=0.5, waiting=0.5, parallel=True)).sliced


def test_a_row_that_misled_when_run_at_once_takes_whole_turns():
    found, notes = chosen(LONG, conditions={"apart": {"s": "it misled"}})
    assert (found.schedule, found.at_once) == ("alternate", False)
    assert "whole turns, which is noisier, since it misled" in notes


def test_every_build_comes_first_once_in_a_rotation():
    assert [rotated("abc", by)[0] for by in range(3)] == ["a", "b", "c"]


def contradicted(plan, at_once, alone):
    samples = (Sample(build, "s", "time", value, "duet") for build, value in at_once.items())
    first = Round(RoundSpec(Point("w"), 0), tuple(samples))
    return set(disagreements([plan], first, {("s", b): t for b, t in alone.items()}, "a", 1.2))


def test_rows_whose_ratios_contradict_each_other_are_found():
    assert contradicted(DUET, {"a": 1, "b": 1}, {"a": 3, "b": 1.5}) == {("s", "b", True)}
    assert not contradicted(DUET, {"a": 1, "b": 2}, {"a": 3, "b": 6.3})


def test_slices_that_halve_a_time_are_found_though_the_ratio_holds():
    assert contradicted(SLICED, {"a": 1}, {"a": 2}) == {("s", "a", False)}
    assert not contradicted(SLICED, {"a": 2.2}, {"a": 2})


class Side:
    def __init__(self, name, work, deadline=None):
        self.name, self.work, self.counted = name, work, []
        self.group = Group(deadline or Deadline())

    def begin_turn(self):
        pass

    def end_turn(self, *, counted=True):
        self.counted.append(counted)


DUET = StepPlan(Step("s"), "duet")
SLICED = StepPlan(Step("s"), "alternate", pinned=True, sliced=True)


def perform(plan, sides, deadline=None):
    schedule_of(plan)(sides, plan, deadline or Deadline())


def test_turns_go_in_abba_order():
    calls = []
    sides = [Side(name, lambda _, name=name: calls.append(name)) for name in "AB"]
    perform(StepPlan(Step("s"), "alternate", turns=(1,) * 4), sides)
    assert "".join(calls) == "ABBAABBA"


@pytest.mark.parametrize("filling", ["counted", "uncounted"])
def test_the_quicker_side_of_a_duet_plays_on_until_the_slowest_ends(filling):
    sixth_call, calls = threading.Event(), []

    def quick(executions):
        calls.append(executions)
        if len(calls) == 6:
            sixth_call.set()

    slow, fast = Side("slow", lambda _: sixth_call.wait(60)), Side("fast", quick)
    perform(replace(DUET, filling=filling), [slow, fast])
    assert slow.counted == [True]
    assert sum(fast.counted) >= 5 if filling == "counted" else sum(fast.counted) == 1


@pytest.mark.parametrize("plan", [DUET, SLICED])
def test_a_failure_on_one_side_stops_the_other(plan):
    deadline = Deadline()

    def fails(_):
        raise BadInput("broken")

    sides = [Side("a", lambda _: deadline.sleep(600, "a step")), Side("b", fails)]
    with pytest.raises(BadInput, match="broken"):
        perform(plan, sides, deadline)


def test_in_slices_the_builds_never_run_together_and_a_slower_one_gets_more():
    overlaps, given = [], {}

    def spin(own, other, seconds):
        began = own.group.clock.now(), other.group.clock.now()
        while own.group.clock.now() - began[0] < seconds:
            own.group.sleep(0.005, "a test")
            with own.group._change, other.group._change:
                states = [procfs.state(side.group.clients[0].pid) for side in (own, other)]
            overlaps.append(states == ["R", "R"])
        given[own.name] = other.group.clock.now() - began[1]

    quick, slow = Side("quick", None), Side("slow", None)
    quick.work = lambda _: spin(quick, slow, 0.3)
    slow.work = lambda _: slow.group.sleep(1.5, "a test")
    with contextlib.ExitStack() as stack:
        for side in (quick, slow):
            stack.callback(process.kill, side.group.spawn(["sh", "-c", "while :; do :; done"]))
        perform(replace(SLICED, pace={"quick": 1, "slow": 5}), [quick, slow])
    assert sum(overlaps) < len(overlaps) / 4  # before the first pause and after the last
    assert given["quick"] > 0.6
