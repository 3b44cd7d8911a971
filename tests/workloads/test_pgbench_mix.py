import pytest

import pgweigh
from pgweigh.api import dry_run


@pytest.fixture(autouse=True)
def scripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "make.sql").write_text("create table ran (name text);")
    for name in ("a", "b", "c@1"):
        (tmp_path / name).write_text(f"insert into ran values ('{name}');")


def test_scripts_run_as_often_as_their_weights_say(weigh):
    study = """
        [workloads.w]
        kind = "pgbench"
        setup = "make.sql"
        mix = [{ script = "a", weight = 9 }, { script = "b" }, { script = "c@1", weight = 0 }]
        transactions = 1000
        warmup = 0
        metrics = ["share"]
        [metrics.share]
        sql = "select avg((name <> 'a')::int) from ran"
    """
    (result,) = weigh(study, ["18"], name="study.toml", settings={"fsync": "off"}).results
    assert (result.step, result.value) == ("a@9 b@1 c@1@0", pytest.approx(0.1, abs=0.03))


def test_a_repeated_option_is_a_mix():
    study = pgweigh.load_study(pgbench=["a@9", "select-only@2", "c@1"], builds=["18"])
    assert study.workloads["mix"].label() == "a@9 select-only@2 c@1@1"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (["a@x"], "bad weight"),
        (["a@0", "b@0"], "all weights"),
        (["a", "d.sql@2"], "does not exist"),
    ],
)
def test_a_bad_mix_is_refused(given, words):
    with pytest.raises(pgweigh.BadInput, match=words):
        dry_run(None, pgbench=given, builds=["18"])
