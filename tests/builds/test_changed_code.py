"""With a real compiler at -O2, on the tiny stand-in for PostgreSQL."""

import subprocess

import pytest

from pgweigh import builds
from pgweigh.cluster import Workspace
from pgweigh.counting.build import counting_build
from pgweigh.counting.change import find_change
from pgweigh.probes.counted import CountedProbe

ANSWER = "src/backend/answer.c"
CODE = """#include <stdio.h>
#include <stdlib.h>
#define SCALE 1.5
#define LIMIT 70
int table[] = {1, 2, 3};

static inline void
inlined(const char *text)
{
	if (text[0] == 'x')
		fputs(text, stderr);
}

static void
callback(void)
{
	puts("called");
}

double
scaled(double x)
{
	return x * SCALE;
}

int
limited(int x)
{
	return x > LIMIT;
}

void
reports(void)
{
	printf("line %d", __LINE__);
	atexit(callback);
}

int
answer(void)
{
	if (getenv("DEEP"))
		inlined(getenv("DEEP"));
	return table[0];
}
"""


@pytest.fixture
def change(tiny_make, scratch):
    tiny_make.write(ANSWER, CODE)

    def find(old, new, path=ANSWER):
        patch = tiny_make.patch("p.patch", path, old, new)
        plans = builds.plan_builds([tiny_make.spec(), tiny_make.spec(patch, name="p")])
        with builds.open_builds(plans, scratch) as opened:
            return find_change(*zip(plans, opened, strict=True)), opened[1]

    return find


@pytest.mark.parametrize(
    ("old", "new", "functions"),
    [
        ("LIMIT 70", "LIMIT 80", ("limited",)),
        ("SCALE 1.5", "SCALE 2.5", ("scaled",)),
        ("== 'x'", "== 'y'", ("inlined",)),
        ("{1, 2, 3}", "{1, 2, 4}", ("answer",)),
        ("int table", "/* Two more\n lines */\nint table", ()),
        ("x > LIMIT;", "x > LIMIT\n\t\t&& rand();", ("limited",)),
    ],
)
def test_what_changed_is_named_and_what_only_moved_is_not(change, old, new, functions):
    assert change(old, new)[0].functions == functions


@pytest.mark.parametrize(
    ("env", "functions", "unexecuted"),
    [({}, (), [10, 11]), ({"DEEP": "z"}, ("inlined",), [11]), ({"DEEP": "y"}, ("inlined",), [])],
)
def test_a_line_of_an_inlined_function_counts_only_if_it_runs(change, env, functions, unexecuted):
    found, build = change("'x')\n\t\tfputs(text", "'y')\n\t\tfputs(text + 1")
    with Workspace() as workspace:
        counting = counting_build(build, workspace.path)
        probe = CountedProbe(counting, workspace)
        argv = [*probe.launcher, counting.build.program("postgres")]
        assert subprocess.check_output(argv, env=env) == b"101\n"
        assert probe.take() > 0
    assert found.functions_in(probe.executed) == functions
    assert [n for (_, n), own in found.lines.items() if not own & probe.executed] == unexecuted
