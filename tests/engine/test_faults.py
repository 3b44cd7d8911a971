"""Interruptions and failures, brought about for real."""

import json
import os
import re
import resource
import signal
from pathlib import Path

import pytest
from support import all_notes, command, descendants, start, wait_for, wait_until_gone

import pgweigh
from pgweigh import process
from pgweigh.cluster import Workspace, procfs
from pgweigh.deadline import Deadline
from pgweigh.model import Round
from pgweigh.results import RunDirectory

# With a fixed repeat, rounds are short.
SCRIPT = "-- pgweigh: step q repeat=3\nselect count(*) from pg_class;\n-- pgweigh: end\n"
# Counts the sessions in a file, and from the Nth on does something else.
FROM_NTH = "\\set late `echo >>seen; test $(wc -l <seen) -ge {} && echo true || echo false`\n"


def stored_rounds(directory):
    if not (directory / "manifest.json").exists():
        return []
    return [r for r in pgweigh.load(directory).data.records if isinstance(r, Round)]


def records_file(directory):
    (path,) = directory.glob("*.jsonl")
    return path


def stuck_in_third_round(tmp_path):
    """Until the file `free` exists. The backend is busy, and so deaf to a closed connection."""
    script = tmp_path / "test.sql"
    script.write_text(
        "\\set stuck `test ! -e free && test $(cat run/*.jsonl | grep -c disturbance)"
        " -ge 2 && touch stuck && echo true || echo false`\n"
        "\\if :stuck\ndo $$ begin loop end loop; end $$;\n\\endif\n" + SCRIPT
    )
    child = start("run", script, "-b", "18", "--rounds", "4", "--out", tmp_path / "run")
    wait_for(lambda: (tmp_path / "stuck").exists() or child.poll() is not None)
    wait_for(lambda: descendants(child, "[local] DO"))
    (postmaster,) = descendants(child, "--listen_addresses")
    return child, descendants(child), Path(postmaster.cmdline()[2]).parent


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_server_and_resumes_with_every_round_once(tmp_path, sent):
    child, processes, workspace = stuck_in_third_round(tmp_path)
    before = stored_rounds(tmp_path / "run")
    child.send_signal(sent)
    output, errors = child.communicate()
    wait_until_gone(processes)
    if sent == signal.SIGINT:
        assert child.returncode == 130
        assert re.search(r"^q +[\d.]+ [um]s", output, re.MULTILINE)
        assert "pgweigh resume" in errors
        assert not workspace.exists()
    (tmp_path / "free").touch()
    with records_file(tmp_path / "run").open("ab") as file:
        file.write(b'{"record": "round", "spec": {"poi')

    resumed = command("resume", tmp_path / "run", "--format", "json")

    assert resumed.returncode == 0, resumed.stderr
    assert json.loads(resumed.stdout)["results"][0]["rounds"] == 4
    after = stored_rounds(tmp_path / "run")
    assert after[:2] == before
    assert [round_.spec.index for round_ in after] == list(range(len(after)))
    assert not workspace.exists()


def test_a_run_that_cannot_write_its_records_goes_on_once_it_can(short_rounds, tmp_path):
    append = RunDirectory.append

    def append_until_full(directory, record):
        # The kernel cuts the write short, as it does on a full disk.
        if len(stored_rounds(directory.path)) == 2:
            size = records_file(directory.path).stat().st_size + 50
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            append(directory, record)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    (tmp_path / "test.sql").write_text(SCRIPT)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(pgweigh.RunFailed, match="resume"):
        patch.setattr(RunDirectory, "append", append_until_full)
        pgweigh.run(
            tmp_path / "test.sql",
            out=tmp_path / "run",
            builds=["18"],
            options=pgweigh.Options(rounds=4),
        )
    assert len(stored_rounds(tmp_path / "run")) == 2
    assert pgweigh.resume(tmp_path / "run").results[0].rounds == 4


def test_a_crash_in_one_round_shows_the_log_and_keeps_the_earlier_rounds(weigh):
    crash = "\\if :late\ncopy (select 1) to program 'kill -SEGV $PPID';\n\\endif\n"
    run = weigh(FROM_NTH.format(4) + crash + SCRIPT, ["18"], rounds=5)
    assert run.exit_status() == 3
    assert "Segmentation fault" in str(run.errors[0])
    assert run.results[0].rounds == 2


def test_a_limit_that_strikes_inside_a_round_keeps_the_earlier_ones(weigh, tmp_path, monkeypatch):
    # The time runs out when the step says so, so that a slow machine changes nothing.
    hang = "\\if :late\n\\! touch hanging\nselect pg_sleep(600);\n\\endif\n"
    remaining, hanging = Deadline.remaining, tmp_path / "hanging"
    monkeypatch.setattr(Deadline, "remaining", lambda d: -1 if hanging.exists() else remaining(d))
    run = weigh(FROM_NTH.format(4) + hang + SCRIPT, ["18"], rounds=5, max_time=900)
    assert (run.exit_status(), run.results[0].rounds) == (0, 2)


def test_resume_goes_on_with_its_own_copy_of_a_changed_script(weigh, tmp_path):
    (tmp_path / "part.sql").write_text(SCRIPT)
    run = weigh("\\i part.sql\n", ["18"])
    (tmp_path / "part.sql").write_text("select 2;")
    assert [(r.step, r.rounds) for r in pgweigh.resume(run.directory, rounds=2).results] == [
        (run.results[0].step, 2)
    ]
    (run.directory / "inputs/part.sql").unlink()
    with pytest.raises(pgweigh.BadInput, match=r"part\.sql: this file has changed"):
        pgweigh.resume(run.directory)


def test_resume_refuses_a_changed_build(weigh, server):
    with Workspace() as workspace:
        prefix = workspace.path / "installed"
        process.run(["cp", "-a", server.build.prefix, prefix])
        run = weigh(SCRIPT, [str(prefix)])
        binary = prefix / "bin/postgres"
        binary.write_bytes(binary.read_bytes() + b"\0")
        with pytest.raises(pgweigh.BadInput, match="has changed since the run began"):
            pgweigh.resume(run.directory)


def test_rounds_beside_a_busy_neighbour_are_listed_and_the_run_still_ends(
    weigh, tmp_path, monkeypatch
):
    monkeypatch.setattr("pgweigh.probes.outside._BUSY_CPUS", 0.25)
    # They are not ours once they are orphans, and they end by themselves.
    count = 1 + (os.cpu_count() or 1) // 4
    argv = ["setsid", "-f", "timeout", "120", "sh", "-c", "echo $$ >>pids; while :; do :; done"]
    for _ in range(count):
        process.run(argv, cwd=tmp_path, log=tmp_path / "log")
    try:
        run = weigh("select pg_sleep(1);", ["18"], rounds=2)
    finally:
        for pid in (tmp_path / "pids").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
    assert run.results[0].rounds == 2
    assert "other processes used" in run.analysis.disturbed[0].reason
    assert "never quiet" in all_notes(run)


def test_two_runs_on_one_cpu_both_finish_and_one_says_that_it_shared(tmp_path):
    cpu = max(process.ALL_CPUS)
    # Each run's script waits until the other's has begun, and so has claimed its CPU.
    meet = "\\! touch {}; while test ! -e {}; do sleep 0.1; done\n"
    children = []
    for own, other in ("ab", "ba"):
        script = tmp_path / f"{own}.sql"
        script.write_text(meet.format(own, other) + SCRIPT)
        arguments = (script, "-b", "18", "--rounds", "2", "--out", tmp_path / f"run-{own}")
        children.append(start("run", *arguments, preexec_fn=lambda: os.sched_setaffinity(0, {cpu})))
    reports = [" ".join(child.communicate()[0].split()) for child in children]
    assert [child.returncode for child in children] == [0, 0]
    assert any("shared theirs" in report for report in reports)
    assert [pgweigh.load(tmp_path / f"run-{own}").results[0].rounds for own in "ab"] == [2, 2]


def test_a_run_that_is_killed_while_a_build_is_paused_leaves_no_process(tmp_path):
    (tmp_path / "test.sql").write_text("select sum(g) from generate_series(1, 1000000) g;")
    options = ("--schedule", "alternate", "--rounds", "1000", "--out", tmp_path / "run")
    child = start("run", tmp_path / "test.sql", "-b", "18", "-b", "18", *options)

    def caught_in_a_pause():
        child.send_signal(signal.SIGSTOP)
        processes = descendants(child)
        if any(procfs.state(each.pid) == "T" for each in processes):
            return processes
        return child.send_signal(signal.SIGCONT)

    processes = wait_for(caught_in_a_pause)
    child.kill()
    child.communicate()
    wait_until_gone(processes)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("auto_explain", "shared_preload_libraries=auto_explain"),
        ("hstor", 'Did you mean "hstore"?'),
        ("zzz", "Name one from contrib"),
        ("libz", "Name one from contrib"),
    ],
)
def test_an_extension_that_a_build_lacks_gets_a_hint_that_fits(tmp_path, name, hint):
    (tmp_path / "test.sql").write_text(SCRIPT)
    study = tmp_path / "study.toml"
    study.write_text(f'[workloads.w]\nscript = "test.sql"\nextensions = ["{name}"]\n')

    done = command("run", study, "-b", "18", "--out", tmp_path / "run")

    assert done.returncode == 2
    assert f'has no extension "{name}"' in done.stderr
    assert hint in " ".join(done.stderr.split())
