import threading

import pytest

from pgweigh.deadline import Deadline
from pgweigh.engine.agreement import disagreements
from pgweigh.errors import BadInput
from pgweigh.probes.behaviour import Behaviour
from pgweigh.schedules import alternate, choose_slots, duet, in_slices, rotated
from pgweigh.workloads import Step, Work

BUSY = Behaviour(seconds=0.001, cpu=0.001)
WAITS = Behaviour(seconds=0.1, cpu=0.01, waiting=0.09)
PARALLEL = Behaviour(seconds=0.1, cpu=0.18, parallel=True)
WRITES = Behaviour(seconds=9, cpu=4, waiting=5, disk_bytes=2e9)


def slot(first, second=None, requested=None, **step):
    steps = [Step("s", behaviour={"a": first, "b": second or first}, **step)]
    return choose_slots(steps, 2, requested)[0]


@pytest.mark.parametrize(
    ("other", "schedule", "pinned"),
    [
        (BUSY, "duet", True),
        (WAITS, "alternate", True),
        (PARALLEL, "alternate", False),
        (WRITES, "solo", False),
    ],
)
def test_auto_picks_a_duet_only_if_every_build_qualifies(other, schedule, pinned):
    chosen = slot(BUSY, other)
    assert (chosen.schedule, chosen.pinned) == (schedule, pinned)


def test_a_duet_cannot_be_forced_on_a_step_that_waits():
    with pytest.raises(BadInput, match="waits"):
        slot(BUSY, WAITS, requested="duet")


def test_a_step_that_writes_runs_once_with_no_warm_up():
    chosen = slot(BUSY)
    assert (chosen.turns, chosen.warmup, chosen.filling) == ((1,), 0, "none")


@pytest.mark.parametrize("repeat", [1, 7, 50, 1001])
def test_a_given_number_of_repeats_is_kept_exactly(repeat):
    assert sum(slot(BUSY, repeat=repeat, repeatable=True).turns) == repeat


def test_a_first_execution_is_not_diluted_by_filling():
    assert slot(BUSY, repeat=1, warmup=0, repeatable=True).filling == "uncounted"


def test_turns_go_in_abba_order():
    calls = []
    alternate([lambda n, name=name: calls.append(name) for name in "AB"], [1] * 4)
    assert "".join(calls) == "ABBAABBA"


def test_every_build_comes_first_once_in_a_rotation():
    assert [rotated("abc", by)[0] for by in range(3)] == ["a", "b", "c"]


@pytest.mark.parametrize("filling", ["counted", "uncounted"])
def test_the_quicker_side_of_a_duet_plays_on_until_the_slowest_ends(filling):
    sixth_call, calls = threading.Event(), []

    def quick(executions):
        calls.append(executions)
        if len(calls) == 6:
            sixth_call.set()

    slow, fast = duet([lambda _: sixth_call.wait(60), quick], [3], filling, Deadline())
    assert slow == [True]
    assert len(fast) >= 5 if filling == "counted" else len(fast) == 1


def test_a_failure_on_one_side_of_a_duet_stops_the_other():
    deadline = Deadline()

    def fails(_):
        raise BadInput("broken")

    with pytest.raises(BadInput, match="broken"):
        duet([lambda _: deadline.sleep(600, "a step"), fails], [1], "none", deadline)


def test_rows_whose_ratios_contradict_each_other_are_found():
    cpu = {("x", "a"): 1, ("x", "b"): 1, ("y", "a"): 1, ("y", "b"): 2}
    elapsed = {("x", "a"): 3, ("x", "b"): 1.5, ("y", "a"): 3, ("y", "b"): 6.3}
    assert disagreements(cpu, elapsed, "a", 1.2) == {("x", "b", True)}


LONG = Behaviour(seconds=0.5, cpu=0.5)


def test_only_a_long_step_that_may_be_paused_is_sliced():
    assert slot(LONG, requested="alternate", pausable=True).sliced
    assert slot(PARALLEL, pausable=True).sliced
    assert not slot(LONG, requested="alternate").sliced
    assert not slot(BUSY, requested="alternate", pausable=True).sliced
    assert not slot(LONG, requested="solo", pausable=True).sliced


def test_a_parallel_step_that_also_waits_is_not_sliced():
    sleepy_workers = Behaviour(seconds=1, cpu=0.5, waiting=0.5, parallel=True)
    assert not slot(sleepy_workers, pausable=True).sliced


def test_a_row_that_misled_when_run_at_once_takes_whole_turns():
    steps = [Step("s", behaviour={"a": LONG, "b": LONG}, pausable=True)]
    (chosen,) = choose_slots(steps, 2, None, apart=["s"])
    assert (chosen.schedule, chosen.at_once) == ("alternate", False)


class Chore:
    """Ends once it has been resumed a number of times."""

    def __init__(self, name, slices, log):
        self.name, self.left, self.log = name, slices, log
        self.over = threading.Event()

    def turn(self, executions, gate):
        def work():
            self.over.wait(60)
            return Work(executions, 1000.0)

        return gate.run(work, self)

    def pause(self):
        self.log.append(self.name)
        self.left -= 1
        if self.left <= 0:
            self.over.set()
        return self.left > 0

    def resume(self):
        pass


def test_a_slower_build_gets_more_slices_and_its_pauses_are_taken_out():
    log = []
    chores = [Chore("A", 2, log), Chore("B", 4, log)]
    (quick,), _ = in_slices([chore.turn for chore in chores], [1], [1.0, 1e9], 0.01, Deadline())
    assert "".join(log)[:5] == "ABBBB"
    assert quick.seconds <= 1000 - 4 * 0.01


def test_a_failure_before_its_gate_does_not_leave_the_other_build_waiting():
    def fails(executions, gate):
        raise BadInput("broken")

    with pytest.raises(BadInput, match="broken"):
        in_slices([Chore("A", 1, []).turn, fails], [1], [1.0, 1.0], 0.01, Deadline())
