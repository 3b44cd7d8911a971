import pytest

from pgweigh import BadInput, api, load_study


@pytest.fixture
def folder(here):
    files = {
        "q10.sql": "select 10;",
        "q2.SQL": "select 2;",
        "first.pgsql": "select 1;",
        "reports/deep/by-kind.psql": "select 3;",
        "bare": "-- no suffix\nSELECT 4",
        "README": "Select one of these queries.",
        "notes.md": "# Notes",
        "old.sql.orig": "select 5;",
        "expected/q2.out": "select 2;\n ?column?",
        ".git/hook.sql": "select 6;",
        "run/manifest.json": "{}",
        "run/inputs/q10.sql": "select 10;",
        "schema/make.sql": "create table t ();",
    }
    for name, text in files.items():
        (path := here / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (here / "set/reports/circle").symlink_to(here / "set")
    return here / "set"


def names(study, folder):
    (workload,) = study.workloads.values()
    return [str(path.relative_to(folder)) for path in workload.script]


def test_a_folder_gives_every_query_under_it_but_the_set_up(folder):
    study = load_study("set", builds=["18"], setup="set/schema/make.sql")
    expected = ["bare", "first.pgsql", "q2.SQL", "q10.sql", "reports/deep/by-kind.psql"]
    assert names(study, folder) == expected
    assert sorted(study.left_out) == ["expected/q2.out", "old.sql.orig"]
    assert "old.sql.orig" in api.dry_run(study)


def test_a_study_file_reads_a_folder_in_the_same_way(folder, load):
    study = load('[workloads.w]\nscript = "set"\nsetup = "set/schema/make.sql"')
    assert len(names(study, folder)) == 5
    assert len(study.left_out) == 2


def test_a_query_in_utf_16_is_refused_and_not_passed_over(folder):
    (folder / "bare").write_text("select 4;", encoding="utf-16")
    with pytest.raises(BadInput, match="bare:1: script is in UTF-16"):
        api.dry_run(load_study("set", builds=["18"]))


def test_a_folder_without_queries_is_reported_as_such(here):
    (here / "empty").mkdir()
    with pytest.raises(BadInput, match=r'folder ".*empty" is empty'):
        load_study("empty", builds=["18"])
    (here / "empty/notes.md").write_text("# Notes")
    with pytest.raises(BadInput, match=r"holds no \.sql file"):
        load_study("empty", builds=["18"])
