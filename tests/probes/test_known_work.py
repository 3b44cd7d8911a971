"""Servers whose statistics functions were moved or broken in their own catalog."""

import pytest

from pgweigh.cluster import Psql
from pgweigh.probes.known_work import METRICS, uncounted_metrics

FUNCTIONS = [
    (scope, counter)
    for scope in ("", "xact_")
    for counter in ("numscans", "tuples_returned", "blocks_fetched")
]


@pytest.fixture
def psql(server, request):
    name = f"d{abs(hash(request.node.name))}"
    with Psql(server.build, server) as first:
        first.command(f"create database {name};")
    with Psql(server.build, server, database=name) as psql:
        yield psql


def blind_to_indexes(psql, functions, renamed_prefix):
    for scope, counter in functions:
        old, new = f"pg_stat_get_{scope}{counter}", f"pg_stat_get_{scope}{renamed_prefix}{counter}"
        psql.command(
            f"alter function {old} rename to {new};\n"
            f"create function pg_catalog.{old}(o oid) returns bigint return (select"
            f" case relkind when 'i' then 0 else {new}(o) end from pg_class where oid = o);"
        )


def test_a_sound_build_counts_everything(psql):
    assert uncounted_metrics(psql, METRICS) == {}


def test_index_counters_are_found_under_their_newer_names(psql):
    blind_to_indexes(psql, FUNCTIONS, "idx_")
    assert uncounted_metrics(psql, METRICS) == {}


@pytest.mark.parametrize(
    ("functions", "dead"),
    [
        (FUNCTIONS, {"index_scans", "rows_read", "buffers"}),
        ([("", "numscans")], {"index_scans"}),
        ([("xact_", "blocks_fetched")], {"buffers"}),
    ],
)
def test_a_counter_that_is_not_fed_is_not_trusted(psql, functions, dead):
    blind_to_indexes(psql, functions, "unheard_of_")
    reasons = uncounted_metrics(psql, METRICS)
    assert reasons.keys() == dead
    assert all("an index" in reason for reason in reasons.values())


def test_a_counter_that_is_gone_is_not_trusted(psql):
    psql.command("alter function pg_stat_get_numscans rename to gone;")
    assert "does not exist" in uncounted_metrics(psql, ["buffers"])["buffers"]


def test_a_metric_that_is_not_trusted_has_a_reason_and_no_value(measure, monkeypatch):
    monkeypatch.setattr("pgweigh.probes.known_work._FILL", "SELECT 1;")
    found = measure({"s": "table pg_am;"}, ["rows_read", "wal_records", "index_scans"])
    assert "did not count a trial scan" in found.why_not("18", "s", "rows_read")
    assert "did not count the WAL" in found.why_not("18", "s", "wal_records")
    assert found.values("18", "s", "index_scans")
