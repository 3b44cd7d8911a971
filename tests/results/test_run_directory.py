import json
import resource
import signal
import socket
from pathlib import Path

import pytest
from made_up_runs import MACHINE, manifest

import pgweigh
from pgweigh import model
from pgweigh.analysis import analyse
from pgweigh.errors import BadInput, RunFailed
from pgweigh.results import RunDirectory
from pgweigh.results.directory import FORMAT

POINT = model.Point("w", (("a", 1), ("b", 1.0), ("c", True), ("d", "1")))
NOTE = model.Note("caf\udce9 \u65e5\n\u2028", step="s", level="voids")
MANIFEST = manifest(points=(POINT,), study={"sweep": {"n": [1, 2.0]}}, threshold=0.02)
RECORDS = (
    model.Outline(POINT, ("s",), (NOTE,), (model.QueryPlan("../s", "patch", "Scan caf\udce9"),)),
    model.Round(
        model.RoundSpec(POINT, 0),
        (model.Sample("master", "s", "time", 0.1 + 0.2, "duet", "cpu", 3),),
        disturbance="steal",
    ),
    model.Profile(POINT, "s", "patch", 0, 2, 0.001, {"main;f": 7, "main": 1}),
    model.Ending(POINT, "failed", model.Failure("crashed", "log")),
    model.CheckResult("regress", "patch", None, "no source"),
    NOTE,
    MACHINE,
)


@pytest.fixture
def run(tmp_path):
    directory = RunDirectory.create(tmp_path / "run", MANIFEST)
    for record in RECORDS:
        directory.append(record)
    return directory


def test_every_value_comes_back_exactly(run):
    # repr tells 1 from 1.0 and True, which == does not.
    assert repr(RunDirectory.open(run.path).read()) == repr(model.RunData(MANIFEST, RECORDS))


def test_a_stored_run_of_format_1_can_still_be_read():
    data = RunDirectory.open(Path(__file__).parent / "format-1").read()
    assert data == model.RunData(MANIFEST, RECORDS)


def test_a_stored_review_of_format_2_can_still_be_read():
    analysis = analyse(RunDirectory.open(Path(__file__).parent / "format-2").read())
    (finding,) = analysis.review.findings
    assert (finding.verdict, finding.results[0].ratio) == ("worse", pytest.approx(1.5))
    assert [problem.kind for problem in analysis.review.problems] == ["crash"]
    assert (analysis.coverage[0].reached, analysis.coverage[0].unreached) == (("f",), ("g",))


def test_a_stored_review_of_format_3_can_still_be_read():
    review = analyse(RunDirectory.open(Path(__file__).parent / "format-3").read()).review
    assert [(each.kind, each.verdict) for each in review.findings] == [
        ("time", "worse"),
        ("leak", "worse"),
    ]
    assert (review.findings[0].growth.exponent, len(review.undecided)) == (2, 1)


def test_plans_and_stacks_are_written_for_other_programs(run):
    (plan,) = (run.path / "artifacts").glob("plan-*.txt")
    (folded,) = (run.path / "artifacts").glob("profile-*.folded")
    assert plan.read_bytes() == b"Scan caf\xe9\n"
    assert folded.read_text() == "main 1\nmain;f 7\n"


def test_any_artifact_name_stays_inside_and_distinct(run):
    names = [
        "../x",
        "/x",
        "x",
        ".x",
        "..",
        "",
        "a b",
        "a_b",
        "a/b",
        "\udce9",
        "x" * 999,
        "-x",
        "\0",
    ]
    paths = [run.artifact(name) for name in names]
    for path in paths:
        path.write_text("")
    assert {path.resolve().parent for path in paths} == {(run.path / "artifacts").resolve()}
    assert len(set(paths)) == len(names)


def test_a_record_torn_at_any_byte_is_ignored_and_then_cut(run):
    file = run.path / "records.jsonl"
    whole = file.read_bytes()
    for length in range(whole.rindex(b"\n", 0, -1) + 1, len(whole) - 1, 7):
        file.write_bytes(whole[:length])
        assert run.read().records == RECORDS[:-1]
        run.append(RECORDS[-1])
        assert file.read_bytes() == whole


@pytest.mark.parametrize("tail", [b"\0" * 200_000, b'\0\0\0"}\n'], ids=["zeros", "end only"])
def test_blocks_that_a_power_cut_left_unwritten_count_as_torn(run, tail):
    with (run.path / "records.jsonl").open("ab") as file:
        file.write(tail)
    run.append(NOTE)
    assert run.read().records == (*RECORDS, NOTE)


def test_a_whole_last_record_without_its_line_end_is_kept(run):
    file = run.path / "records.jsonl"
    file.write_bytes(file.read_bytes().rstrip())
    run.append(NOTE)
    assert run.read().records == (*RECORDS, NOTE)


@pytest.mark.parametrize(
    "line", ["{", "[]", '{"type": "x"}', '{"type": "note"}', '{"type": "note", "text": 1}']
)
def test_damage_before_the_end_is_an_error_that_names_the_line(run, line):
    file = run.path / "records.jsonl"
    lines = file.read_text().splitlines()
    file.write_text("\n".join([lines[0], line, *lines[1:]]) + "\n")
    with pytest.raises(BadInput, match=r"records\.jsonl:2: record is damaged"):
        run.read()


def test_a_write_that_runs_out_of_room_leaves_no_half_record(run):
    file = run.path / "records.jsonl"
    before = file.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10, limits[1]))
    try:
        with pytest.raises(RunFailed, match="pgweigh resume"):
            run.append(NOTE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert file.read_bytes() == before


def test_there_is_only_one_writer(run):
    other = RunDirectory.open(run.path)
    with run.lock():
        run.append(NOTE)
        with pytest.raises(BadInput, match="another pgweigh"), other.lock():
            pass
    with other.lock():
        assert other.read().records[-1] == NOTE


def test_a_place_that_is_in_use_is_refused(run):
    with pytest.raises(BadInput, match="not empty"):
        RunDirectory.create(run.path, MANIFEST)
    for path in (run.path / "manifest.json", run.path / "manifest.json" / "below"):
        with pytest.raises(BadInput, match="cannot create"):
            RunDirectory.create(path, MANIFEST)


def test_what_is_not_a_run_is_refused(run, tmp_path):
    with pytest.raises(BadInput, match="not found"):
        RunDirectory.open(tmp_path / "missing")
    with pytest.raises(BadInput, match="not a run directory"):
        RunDirectory.open(tmp_path)
    (run.path / "manifest.json").write_text("{")
    with pytest.raises(BadInput, match="manifest is damaged"):
        RunDirectory.open(run.path)


def test_later_keys_are_skipped_but_a_later_format_is_refused(run):
    file = run.path / "manifest.json"
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored | {"novelty": 1}))
    assert RunDirectory.open(run.path).manifest == MANIFEST
    file.write_text(json.dumps(stored | {"format": FORMAT + 1}))
    with pytest.raises(BadInput, match="newer pgweigh"):
        RunDirectory.open(run.path)


def test_an_unfinished_run_of_format_1_can_be_resumed_and_repeated(tmp_path, server, short_rounds):
    """It is moved to this machine: its paths, its host, and the release that can be had now."""
    stored = Path(__file__).parent / "format-1-unfinished"
    before = RunDirectory.open(stored).manifest
    moves = {
        "/srv/bench": str(stored),
        f'"{before.machine.host}"': f'"{socket.gethostname()}"',
        before.builds[0].identity: server.build.info.identity,
    }
    (directory := tmp_path / "run").mkdir()
    for name in ("manifest.json", "records.jsonl"):
        text = (stored / name).read_text()
        for old, new in moves.items():
            text = text.replace(old, new)
        (directory / name).write_text(text)
    (first,) = pgweigh.load(directory).results[0].observations
    (result,) = pgweigh.resume(directory).results
    assert (result.rounds, result.observations[0].value) == (2, first.value)
    again = pgweigh.run(directory, options=pgweigh.Options(rounds=1), out=tmp_path / "again")
    assert (again.results[0].step, again.results[0].params) == (result.step, {"n": 500})
