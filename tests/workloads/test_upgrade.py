import signal

import pytest
from support import descendants, start, wait_for, wait_until_gone

from pgweigh.errors import BadInput

SETUP = "CREATE TABLE t AS SELECT generate_series(1, 1000) AS a;"


@pytest.fixture
def study(tmp_path):
    def text(keys="", old="14", setup=SETUP, args=()):
        (tmp_path / "setup.sql").write_text(setup)
        return (
            f'[workloads.w]\nkind = "upgrade"\nfrom = "{old}"\nsetup = "setup.sql"\n'
            f"args = {['--no-sync', *args]}\n{keys}"
        )

    return text


def values(run, metric):
    return {result.step: result.value for result in run.results if result.metric == metric}


def test_an_upgrade_from_14_to_18_keeps_the_data_and_holds_its_restore_phase(weigh, study):
    keys = 'metrics = ["time", "cpu", "wal_bytes", "n"]\n[metrics.n]\nsql = "SELECT sum(a) FROM t"'
    run = weigh(study(keys), ("18",), name="study.toml", settings={"io_method": "sync"})
    assert run.exit_status() == 0
    for metric in ("time", "cpu", "wal_bytes"):
        assert 0 < values(run, metric)["restore"] < values(run, metric)["total"]
    assert values(run, "n") == {"total": 500500}


def test_a_failure_shows_what_pg_upgrade_found(weigh, study):
    run = weigh(study(setup="CREATE TABLE odd (p regproc);"), ("18",), name="study.toml")
    assert "public.odd.p" in str(run.errors[0])
    assert run.exit_status() == 3


@pytest.mark.parametrize("args", [["--check"], ["-kc"], ["--new-data=/x"], ["-j", "2", "-p1"]])
def test_args_may_not_choose_the_clusters_or_skip_the_upgrade(weigh, study, args):
    with pytest.raises(BadInput, match="cannot give pg_upgrade"):
        weigh(study(args=args), ("18",), name="study.toml")


def test_a_downgrade_is_refused(weigh, study):
    with pytest.raises(BadInput, match='cannot upgrade 18 to build "14"'):
        weigh(study(old="18"), ("14",), name="study.toml")


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_no_program_outlives_an_interrupted_upgrade(study, tmp_path, how):
    (tmp_path / "study.toml").write_text(study())
    with start("run", tmp_path, "-b", "18", "--rounds", "9", "--out", tmp_path / "run") as run:
        try:
            # Being a descendant is also what keeps a server's CPU from counting as outside load.
            wanted = ("pg_dump", "postgres -D")
            wait_for(
                lambda: all(descendants(run, name) for name in wanted) or run.poll() is not None
            )
            programs = descendants(run)
            assert run.poll() is None
        finally:
            run.send_signal(how)
        run.communicate()
    wait_until_gone(programs, 30)


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [("10", "11"), ("13", "15"), ("18", "18")])
def test_other_releases_upgrade_with_links_jobs_and_server_options(weigh, study, old, new):
    text = study(old=old, args=["--link", "-j2", "-O", "-c work_mem=8MB"])
    run = weigh(text.replace("'--no-sync', ", ""), (new,), name="study.toml")
    assert run.exit_status() == 0
    assert list(values(run, "time")) == ["restore", "total"]


@pytest.mark.slow
def test_the_total_has_more_instructions_than_the_restore_phase(weigh, study):
    run = weigh(study('metrics = ["instructions"]'), ("18",), name="study.toml")
    assert 0 < values(run, "instructions")["restore"] < values(run, "instructions")["total"]
