import pytest

COUNTERS = ("rows_read", "index_scans", "buffers")
SETUP = """
CREATE TABLE t (a int PRIMARY KEY, b int);
INSERT INTO t SELECT g, g FROM generate_series(1, 1000) g;
CREATE TABLE big AS SELECT g FROM generate_series(1, 50000) g;
VACUUM ANALYZE t;
ANALYZE big;
"""
REFERENCED = "CREATE TABLE e (a int PRIMARY KEY); CREATE TABLE f (a int REFERENCES e);"
PARALLEL = "SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;"
OLD, NEW = ("10", "14"), ("18",)


@pytest.fixture(scope="module")
def counted(measure):
    steps = {
        "_setup": SETUP,
        "scan": "SELECT count(b) FROM t;",
        "_begin": "BEGIN;",
        "lookup": "SELECT b FROM t WHERE a = 5;",
        "_commit": f"COMMIT; {PARALLEL} SET parallel_tuple_cost = 0;",
        "parallel": "SELECT count(*) FROM big;",
        "nothing": "SELECT 1;",
    }
    return measure(steps, COUNTERS, (*OLD, *NEW), schedule="duet")


@pytest.mark.parametrize("build", [*OLD, *NEW])
@pytest.mark.parametrize(
    ("step", "expected"),
    [("scan", [1000, 0, 5]), ("lookup", [1, 1, 3]), ("nothing", [0, 0, 0])],
)
def test_counts_are_exact_in_and_out_of_a_transaction(counted, build, step, expected):
    assert [counted.values(build, step, m) for m in COUNTERS] == [[n] for n in expected]


@pytest.mark.parametrize("build", [*OLD, *NEW])
def test_rows_that_parallel_workers_read_are_counted(counted, build):
    (rows,) = counted.values(build, "parallel", "rows_read")
    assert 50_000 < rows < 51_000  # each worker reads some catalog rows as it starts


@pytest.fixture(scope="module")
def awkward(measure):
    steps = {
        "_setup": SETUP + REFERENCED + "TRUNCATE e, f;",
        "truncate": "TRUNCATE e, f;",
        "_more": "CREATE TABLE c (a int CHECK (a > 0), b int CHECK (b > 0)); TRUNCATE e, f;",
        "truncate_again": "TRUNCATE e, f;",
        "drop": "SELECT count(*) FROM big; DROP TABLE big;",
        "undone": "BEGIN; CREATE TABLE x AS SELECT 1; SELECT * FROM x; ROLLBACK;",
        "reset": "DO $$ BEGIN PERFORM pg_stat_reset(); END $$;",
        "_role": "CREATE ROLE r LOGIN; GRANT SELECT ON t TO r; SET ROLE r;",
        "as_role": "SELECT count(b) FROM t;",
        "_off": "RESET ROLE; SET track_counts = off;",
        "off": "SELECT count(b) FROM t;",
        "_user": "\\c - r",
        "as_user": "SELECT count(b) FROM t;",
        "_database": "\\c - postgres\nCREATE DATABASE d;\n\\c d\n" + SETUP,
        "elsewhere": "SELECT count(b) FROM t;",
        "_manual": "\\set AUTOCOMMIT off",
        "vacuum": "VACUUM t;",
    }
    return measure(steps, COUNTERS)


def test_catalog_rows_count(awkward):
    # TRUNCATE scans pg_constraint, which has gained two rows in between.
    first, again = (awkward.values("18", s, "rows_read")[0] for s in ("truncate", "truncate_again"))
    assert first > 100
    assert again - first == 2


@pytest.mark.parametrize("step", ["as_role", "elsewhere"])
def test_another_role_or_database_is_counted_alike(awkward, step):
    assert awkward.values("18", step, "rows_read") == [1000]


def test_reading_leaves_no_transaction_open_when_autocommit_is_off(awkward):
    assert awkward.values("18", "vacuum", "buffers")[0] > 0


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("drop", "drops or rewrites"),
        ("undone", "drops or rewrites"),
        ("reset", "were reset"),
        ("off", "track_counts is off"),
        ("as_user", "superuser"),
    ],
)
def test_a_count_that_cannot_be_right_has_a_reason_and_no_value(awkward, step, reason):
    for metric in COUNTERS:
        assert reason in awkward.why_not("18", step, metric)


def test_exact_counts_stop_after_two_rounds(measure):
    steps = {"_setup": SETUP, "scan": "SELECT count(b) FROM t;"}
    measured = measure(steps, ["rows_read"], rounds=None)
    assert [round_.spec.purpose for round_ in measured.rounds] == ["counts", "counts"]
