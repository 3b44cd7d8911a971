"""The rules that every step of the standing suite must keep."""

import shutil

import pytest

from pgweigh.builds import open_release, parts
from pgweigh.cases.suite import load_suite
from pgweigh.cluster import Psql, Server, Workspace, copy_datadir, init_datadir
from pgweigh.cluster.psql import encode
from pgweigh.deadline import Deadline

SUITE = load_suite()
each_topic = pytest.mark.parametrize("topic", SUITE, ids=lambda topic: topic.origin)


@pytest.fixture(scope="module")
def answers():
    """Runs a set-up on a new cluster, and gives what each step prints in two executions."""
    with Workspace() as workspace, open_release("18", workspace.path) as build:
        init_datadir(build, initial := workspace.server_directory("data"), checksums=False)

        def run(topic, setup, steps):
            copy_datadir(initial, datadir := workspace.server_directory("data"), Deadline())
            with Server(build, datadir, workspace, topic.settings, Deadline()) as server:
                server.start()
                with Psql(build, server) as psql:
                    printed = []
                    for sql in ["\n".join(setup), *(step.sql for step in steps for _ in "12")]:
                        assert not psql.send([encode(sql)], "a step").errors, sql
                        printed.append(psql.printed())
            shutil.rmtree(datadir)
            return printed[1::2], printed[2::2]

        yield run


def test_names_are_unique_and_no_step_needs_an_optional_library():
    names = [(topic.origin, part.title) for topic in SUITE for part in topic.parts if part.title]
    assert len(set(names)) == len(names) > 500
    assert len({topic.origin for topic in SUITE}) == len(SUITE)
    assert not parts.needed_by("\n".join(part.sql for topic in SUITE for part in topic.parts))


@each_topic
def test_every_step_works_and_answers_alike_twice(topic, answers):
    setup = [part.sql for part in topic.parts if not part.title]
    first, second = answers(topic, setup, [part for part in topic.parts if part.title])
    assert first == second
