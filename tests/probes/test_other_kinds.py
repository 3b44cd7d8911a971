FILES = {
    "setup.sql": "CREATE TABLE t AS SELECT generate_series(1, 10000) a; VACUUM ANALYZE t;",
    "read.sql": "SELECT count(*) FROM t;",
    "write.sql": "INSERT INTO t VALUES (0);",
}
ROWS = '[metrics.rows]\nsql = "SELECT count(*) FROM t"'


def workload(kind, keys):
    return f'kind = "{kind}"\nsetup = "setup.sql"\n{keys}'


def test_clients_that_have_left_are_counted(measure):
    keys = 'script = "read.sql"\nclients = 2\ntransactions = 10\nwarmup = 0'
    measured = measure({}, ["rows_read", "memory"], workload=workload("pgbench", keys), files=FILES)
    (rows,) = measured.values("18", "read.sql", "rows_read")
    assert 10_000 < rows < 10_050  # connecting reads catalogs
    assert 1e6 < measured.values("18", "read.sql", "memory")[0] < 20e6


def test_a_recovered_cluster_answers_a_query(measure):
    recovery = workload("recovery", 'load = "write.sql"')
    measured = measure({}, ["rows"], workload=recovery, more=ROWS, files=FILES)
    assert measured.values("18", "checkpoint", "rows") == [10_001]


def test_busy_background_sessions_leave_no_count(measure):
    busy = workload("sql", 'script = "test.sql"\nbackground = [{script = "read.sql"}]')
    measured = measure({"step repeat=1": "SELECT 1;"}, ["rows_read"], workload=busy, files=FILES)
    assert "background sessions" in measured.why_not("18", "step", "rows_read")
