import pytest
from support import all_notes

import pgweigh

HEAD = '#include "postgres.h"\n#include "pgweigh.h"\n#include "utils/guc.h"\n'
SPIN = """
static int passes;
PGWEIGH_SETUP() { passes = atoi(GetConfigOption("my.n", false, false)); }
PGWEIGH_STEP(spin) { for (int i = 0; i < passes; i++) pgweigh_keep(i / pgweigh_opaque(7)); }
"""


def test_values_are_seconds_per_call_and_follow_the_work(weigh):
    run = weigh(HEAD + SPIN, ["a=18,my.n=200", "b=18,my.n=3200"], name="s.c", rounds=2)
    (spin,) = run.results
    assert (spin.step, spin.unit) == ("spin", "s")
    assert 2e-8 < spin.baseline_value < 1e-4
    assert 4 < spin.ratio < 64
    assert "empty loop's" in all_notes(run)
    assert "round trip" not in all_notes(run)
    assert {each.purpose for each in spin.observations} == {"layout"}


def test_an_error_or_a_crash_costs_only_its_own_step(weigh):
    steps = """
    PGWEIGH_STEP(raises) { elog(ERROR, "no good"); }
    PGWEIGH_STEP(crashes) { *pgweigh_opaque((int *) NULL) = 1; }
    PGWEIGH_STEP(allocates) { pgweigh_keep(palloc0(100000)); }
    """
    run = weigh(HEAD + steps, ["18"], name="s.c", metrics=["memory"])
    times = {r.step: r for r in run.results if r.metric == "time"}
    assert "no good" in " ".join(times["raises"].notes)
    assert "signal 11" in " ".join(times["crashes"].notes)
    assert [step for step, result in times.items() if result.value] == ["allocates"]
    assert next(r.value for r in run.results if r.metric == "memory" and r.value) < 30e6
    assert run.exit_status() == 3


def test_a_file_that_one_build_cannot_compile_shows_its_lines(weigh):
    text = HEAD + "#if PG_VERSION_NUM < 180000\nint broken = ;\n#endif\nPGWEIGH_STEP(a) {}"
    with pytest.raises(pgweigh.RunFailed, match='against build "17"') as caught:
        weigh(text, ["18", "17"], name="s.c")
    assert "s.c:5:" in caught.value.detail


def test_a_file_without_a_step_is_refused(weigh):
    with pytest.raises(pgweigh.BadInput, match="no step"):
        weigh(HEAD + "/* PGWEIGH_STEP(a) {} */", name="s.c")
