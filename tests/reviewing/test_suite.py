"""The rules that every step of the standing suite must keep."""

import shutil
from collections import defaultdict

import pytest

from pgweigh.builds import open_release, parts
from pgweigh.cluster import Psql, Server, Workspace, copy_datadir, init_datadir
from pgweigh.cluster.psql import encode
from pgweigh.deadline import Deadline
from pgweigh.reviewing.scripts import script_of
from pgweigh.reviewing.slicing import needed_setup
from pgweigh.reviewing.suite import load_suite, without_settings

SUITE = load_suite()
each_topic = pytest.mark.parametrize("topic", SUITE, ids=lambda topic: topic.name)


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
    names = [(topic.name, step.name) for topic in SUITE for step in topic.steps]
    assert len(set(names)) == len(names) > 500
    assert len({topic.name for topic in SUITE}) == len(SUITE)
    assert not parts.needed_by("\n".join(map(script_of, SUITE)))


@each_topic
def test_every_step_works_and_answers_alike_twice(topic, answers):
    first, second = answers(topic, topic.setup, topic.steps)
    assert first == second


@pytest.mark.slow
@each_topic
def test_every_step_answers_alike_with_just_the_set_up_that_it_needs(topic, answers):
    names = [step.name for step in topic.steps]
    expected = dict(zip(names, answers(topic, topic.setup, topic.steps)[0], strict=True))
    by_setup = defaultdict(list)
    for step in topic.steps:
        by_setup[needed_setup(topic.setup, step.sql)].append(step)
    for setup, steps in by_setup.items():
        assert answers(topic, setup, steps)[0] == [expected[step.name] for step in steps]


def test_steps_that_would_hide_a_compared_setting_are_left_out():
    kept = [step for topic in without_settings(SUITE, ["work_mem"]) for step in topic.steps]
    assert 500 < len(kept) < sum(len(topic.steps) for topic in SUITE)
    assert not any("local work_mem" in step.sql for step in kept)
