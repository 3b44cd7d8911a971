"""Reviews with a small corpus and no other case."""

import json
import re
import tarfile

import pytest
from planner import patch_file
from planted import write_patch

import pgweigh
from pgweigh.cluster import Psql
from pgweigh.corpus import queries

FLAGS = "-O0"
UNUSED = "\nint unused(void);\nint\nunused(void)\n{\n\treturn 1;\n}\n"
SMALL_SAMPLE = {"default_statistics_target": "5"}
DUMP = """--
-- PostgreSQL database dump
--
create table people (id int primary key, name text);
insert into people select i, 'sec' || 'ret' || i from generate_series(1, 4000) i;
create index on people (name);
"""


@pytest.fixture
def review(tmp_path, short_rounds, monkeypatch):
    monkeypatch.setattr(queries, "SIZE", 150)
    monkeypatch.setattr("pgweigh.reviewing.grounds.OwnGround.shares", 1)
    monkeypatch.setattr("pgweigh.reviewing.grounds.UsersGround.patience", 0.2)
    monkeypatch.setattr("pgweigh.reviewing.planning._MOST_WAYS", {1: 1, -1: 0})
    monkeypatch.setattr("pgweigh.reviewing.surveying.batches_for", lambda *_: [])

    def run(other, out="run", **choices):
        options = pgweigh.Options(rounds=4, threshold=0.3, layouts="off")
        return pgweigh.review(["18", other], out=tmp_path / out, options=options, **choices)

    return run


def test_a_lost_path_is_a_finding_and_a_patch_elsewhere_plans_nothing(
    review, tmp_path, server, monkeypatch
):
    run = review(f"p=18+{patch_file('harmful-path', tmp_path)}", cflags=FLAGS)
    report = json.loads(run.report("json"))["review"]
    plans, (finding,) = report["plans"], report["findings"]
    assert plans["planned"] == 150 > plans["changed"] >= plans["slower"] > plans["faster"]
    assert (finding["kind"], finding["verdict"]) == ("plan", "worse")
    assert ["Backward" in plan for plan in finding["explained"]] == [True, False]
    text = " ".join(run.report("text").split())
    assert f"The plan changed for {plans['changed']} of 150 generated queries." in text
    assert "The plan on p:" in text
    with Psql(server.build, server) as psql:
        psql.command("create schema shown; set search_path = shown;")
        psql.command(finding["script"] + "\\timing off")
        psql.command(f"explain {finding['sql']}")
        assert psql.printed().strip() == finding["explained"][0]

    monkeypatch.delattr("pgweigh.reviewing.grounds.printed")
    patch = write_patch(tmp_path / "p.patch", lambda text: text + UNUSED)
    later = review(f"p=18+{patch}", "later", cflags=FLAGS, since=run.directory).analysis.review
    assert (later.plans.planned, later.plans.changed) == (150, 0)
    assert later.since.fixed == (finding["title"],)


def test_on_a_dump_sampling_changes_no_plan(review, tmp_path):
    (dump := tmp_path / "dump.sql").write_text(DUMP)
    plans = review(
        "same=18,deadlock_timeout=2s", setup=dump, settings=SMALL_SAMPLE
    ).analysis.review.plans
    assert (plans.planned, plans.changed, plans.moved, plans.on_users_data) == (150, 0, 0, True)


def test_worse_statistics_are_seen_and_a_bundle_holds_no_value_of_the_dump(review, tmp_path):
    (dump := tmp_path / "dump.sql").write_text(DUMP)
    other = "p=18,default_statistics_target=1,enable_indexscan=off,enable_bitmapscan=off"
    run = review(other, setup=dump)
    found = run.analysis.review
    assert found.plans.further > found.plans.closer
    (finding,) = found.findings
    assert (finding.kind, finding.verdict) == ("plan", "worse")
    reproducer = run.directory / finding.results[0].reproducer
    assert pgweigh.load_study(reproducer, builds=["18"]).workloads["corpus"].setups[0] == dump
    assert "secret" in reproducer.with_name("statistics.sql").read_text()
    run.bundle(bundle := tmp_path / "run.tar.gz")
    with tarfile.open(bundle) as archive:
        content = b"".join(archive.extractfile(each).read() for each in archive if each.isfile())
    assert (b"people" in content, b"secret" in content) == (True, False)
    assert not re.search(rb"t1\.id (?:[<>=]+|between|in) \(?\d", content)
    with pytest.raises(pgweigh.BadInput, match="on the data of its --setup"):
        review(other, "later", since=run.directory)
