import shutil

import pytest

from pgweigh import process
from pgweigh.errors import BadInput
from pgweigh.probes import instructions, perf_stat
from pgweigh.probes.base import Unreadable


@pytest.fixture(autouse=True)
def _choose_afresh():
    instructions.instruction_method.cache_clear()
    yield
    instructions.instruction_method.cache_clear()


def loop(turns):
    return f"SELECT count(*) FROM generate_series(1, {turns});"


def method_of(measured):
    return next(m.method for m in measured.run.data.manifest.metrics if m.name == "instructions")


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_valgrind_counts_the_step_alone_with_its_workers(measure, monkeypatch):
    monkeypatch.setattr(perf_stat, "EVENT", "no-such-event")
    for name in ("USER", "LOGNAME", "HOST", "HOSTNAME"):
        monkeypatch.setenv(name, "set")
    steps = {
        "_warm": loop(3000),
        "one repeat=2": loop(1000),
        "two repeat=2": loop(2000),
        "_between": loop(30000),
        "three repeat=2": loop(3000),
        "_parallel": "SET debug_parallel_query = on;",
        "in_worker repeat=1": loop(3000),
    }
    measured = measure(steps, ["instructions"])
    one, two, three, in_worker = (
        measured.values("18", step, "instructions")[0]
        for step in ("one", "two", "three", "in_worker")
    )
    assert method_of(measured) == "valgrind"
    assert 100 * 1000 < two - one < 2000 * 1000
    assert three - two == pytest.approx(two - one, rel=0.05)
    assert three + 1e6 < in_worker < three + 20e6  # a worker's start, and no inherited count


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_perf_counts_the_step_alone_with_its_workers(measure, monkeypatch):
    # A software event goes through the same code on machines without the counter.
    monkeypatch.setattr(perf_stat, "EVENT", "page-faults:u")
    monkeypatch.setattr(instructions, "CallgrindProbe", None)
    touch = "SELECT length(repeat('x', 40000000 + g)) FROM generate_series(1, 1) g;"
    steps = {
        "_before": f"SELECT 1; {touch}",
        "idle repeat=1": "SELECT 1;",
        "touch repeat=2": touch,
        "_parallel": "SET debug_parallel_query = on;",
        "in_worker repeat=1": touch,
    }
    measured = measure(steps, ["instructions"])
    idle, touched, in_worker = (
        measured.values("18", step, "instructions")[0] for step in ("idle", "touch", "in_worker")
    )
    assert method_of(measured) == "perf"
    assert idle < touched / 4
    assert touched < in_worker < touched + 3000


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("# started on Monday\n\n1234;;instructions:u;5000;100.00;;\n", 1234),
        ("70;;cpu_core/instructions/u;60;60.00;;\n30;;cpu_atom/instructions/u;40;40.00;;\n", 100),
        ("70;;cpu_core/instructions/u;9;100.00;;\n<not counted>;;cpu_atom/i/u;0;0.00;;\n", 70),
    ],
)
def test_the_lines_of_a_hybrid_cpu_are_added(text, count):
    assert perf_stat.read_count(text) == count


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<not supported>;;instructions:u;0;100.00;;\n", "no such counter"),
        ("", "no such counter"),
        ("1234;;instructions:u;5000;62.50;;\n", "shared"),
    ],
)
def test_a_missing_or_multiplexed_counter_gives_no_number(text, reason):
    with pytest.raises(Unreadable, match=reason):
        perf_stat.read_count(text)


def test_without_perf_and_valgrind_the_run_is_refused_before_building(
    measure, monkeypatch, tmp_path
):
    process.run(["true"])
    for program in ("cat", "sh", "test", "rm", "chmod"):
        (tmp_path / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="instructions cannot be counted") as refusal:
        measure({"step": "SELECT 1;"}, ["instructions"], ["99"])
    assert "install valgrind" in refusal.value.hint
