import pytest

OWN = """
[metrics.rows]
sql = "SELECT count(*) FROM t"
[metrics.added]
sql = "SELECT count(*) FROM t -- so far"
read = "delta"
[metrics.scans]
sql = "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 't'"
read = "delta"
[metrics.printed]
output = 'took (\\d+)'
[metrics.broken]
sql = "SELECT count(*) FROM missing"
[metrics.null]
sql = "SELECT NULL"
[metrics.two]
sql = "SELECT 1, 2"
"""
BUILDS = ("14", "18")


@pytest.fixture(scope="module")
def measured(measure):
    steps = {
        "_setup": "CREATE TABLE t (a int); CREATE SEQUENCE s;",
        "read repeat=3": "SELECT 'took ' || nextval('s'), count(*) FROM t;",
        "_begin": "BEGIN;",
        "write repeat=4": "INSERT INTO t VALUES (1), (2);",
    }
    metrics = ["rows", "added", "scans", "printed", "broken", "null", "two"]
    return measure(steps, metrics, BUILDS, more=OWN)


@pytest.mark.parametrize("build", BUILDS)
def test_a_query_sees_the_open_transaction(measured, build):
    assert measured.values(build, "write", "rows") == [8]
    assert measured.values(build, "write", "added") == [2]


@pytest.mark.parametrize("build", BUILDS)
def test_statistics_views_are_up_to_date_and_leave_out_the_reading(measured, build):
    assert measured.values(build, "read", "scans") == [1]


def test_output_gives_the_mean_of_the_executions(measured):
    assert measured.values("18", "read", "printed") == [2]


@pytest.mark.parametrize(
    ("metric", "reason"),
    [
        ("broken", 'relation "missing" does not exist'),
        ("null", '"NULL" is not a number'),
        ("two", "one row of one column"),
        ("printed", "nothing in its output matches"),
    ],
)
def test_what_is_not_a_number_has_a_reason_and_no_value(measured, metric, reason):
    assert reason in measured.why_not("18", "write", metric)
