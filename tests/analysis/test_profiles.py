import numpy as np
import pytest
from made_up_runs import POINT, run

from pgweigh.analysis import analyse
from pgweigh.model import Profile

TRUNK = "main;ServerLoop;PostgresMain;PortalRun"
COMMON = {f"{TRUNK};ExecInsert;group{n % 7};f{n}": 400 / (n + 4) for n in range(120)}
CHECK = f"{TRUNK};ExecInsert;ExecRelCheck"
PARSING = {
    f"{CHECK};stringToNode;stringToNodeInternal;nodeRead": 100,
    f"{CHECK};stringToNode;stringToNodeInternal;nodeRead;_readVar;nodeRead;pg_strtok": 400,
}


def compared(before, after, seed=0, count=3, drift=0.1, executions=(2, 2)):
    """Costs are samples per execution; each round drifts, and each function on its own too."""
    rng = np.random.default_rng(seed)
    records = []
    for name, costs, times in zip(("master", "patch"), (before, after), executions, strict=True):
        for index in range(count):
            speed = times * rng.lognormal(0, drift)
            stacks = {
                stack: int(rng.poisson(cost * speed * rng.lognormal(0, 0.05)))
                for stack, cost in costs.items()
            }
            stacks = {stack: samples for stack, samples in stacks.items() if samples}
            records.append(Profile(POINT, "q", name, index, times, 0.001, stacks))
    (profile,) = analyse(run(records)).profiles
    return {function.name: function for function in profile.functions}


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("executions", [(1, 1), (1, 9), (500, 500)])
def test_the_same_code_on_a_drifting_machine_names_nothing(count, executions):
    named = [compared(COMMON, COMMON, seed, count, 0.2, executions) for seed in range(20)]
    assert not any(named)


def test_what_went_away_comes_first_and_its_ancestors_are_left_out():
    rest = COMMON | {CHECK: 150}
    named = compared(rest | PARSING, rest | {f"{CHECK};copyObject": 60})
    assert list(named) == ["stringToNode", "_readVar", "pg_strtok", "nodeRead", "copyObject"]
    assert named["stringToNode"].baseline_total == pytest.approx(0.5, rel=0.2)
    assert (named["stringToNode"].total, named["stringToNode"].callers) == (0, ("ExecRelCheck",))
    assert named["nodeRead"].callers == ("stringToNodeInternal",)


def test_a_share_that_doubles_while_the_time_stays_is_not_named():
    before = COMMON | {f"{TRUNK};compact": 500, f"{TRUNK};compact;pg_qsort": 2500}
    assert list(compared(before, COMMON | {f"{TRUNK};compact": 500})) == ["pg_qsort"]


def test_a_function_that_dominates_both_sides_is_named_when_it_doubles():
    before, after = ({f"{TRUNK};hot": cost, f"{TRUNK};cold": 50} for cost in (2000, 4000))
    assert list(compared(before, after, drift=0.02)) == ["hot"]


def test_a_compilers_clones_are_one_function():
    before = COMMON | {"main;f.isra.0": 500, "main;g.part.0.constprop.3": 300, "main;g.cold": 200}
    assert not compared(before, COMMON | {"main;f": 500, "main;g": 500})


def test_a_handful_of_samples_names_nothing():
    assert not compared({"main;a": 1.5, "main;b": 5}, {"main;b": 5})


def test_one_build_alone_lists_its_costliest_functions():
    record = Profile(POINT, "q", "18", 0, 1, 0.001, {"main;a": 5, "main;b": 9})
    (profile,) = analyse(run([record], ["18"])).profiles
    assert [function.name for function in profile.functions] == ["b", "a"]
