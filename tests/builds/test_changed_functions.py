"""With a real compiler at -O2, on the tiny stand-in for PostgreSQL."""

import platform
import subprocess

import pytest

from pgweigh import builds
from pgweigh.cluster import Workspace
from pgweigh.coverage import Tracer, find_change

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="tracing takes x86-64")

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
    ("old", "new", "functions", "untraceable"),
    [
        ("LIMIT 70", "LIMIT 80", ("limited",), []),
        ("SCALE 1.5", "SCALE 2.5", ("scaled",), []),
        ("== 'x'", "== 'y'", ("inlined",), []),
        ("{1, 2, 3}", "{1, 2, 4}", (), ["table"]),
        ("int table", "/* Two more\n lines */\nint table", (), []),
        ("x > LIMIT;", "x > LIMIT\n\t\t&& rand();", ("limited",), []),
    ],
)
def test_what_changed_is_named_and_what_only_moved_is_not(change, old, new, functions, untraceable):
    found, _ = change(old, new)
    assert (found.functions, found.untraceable) == (functions, untraceable)


@pytest.mark.parametrize(
    ("added", "catalogs"), [("DECLARE_INDEX(b, 2);", ["pg_thing"]), ("/* a remark */", [])]
)
def test_a_new_index_of_a_catalog_is_a_change(change, tiny_make, added, catalogs):
    header, declared = "src/include/catalog/pg_thing.h", "DECLARE_UNIQUE_INDEX(a, 1);\n"
    tiny_make.write(header, declared)
    found, _ = change(declared, f"{declared}{added}\n", header)
    assert (found.functions, found.catalogs) == ((), catalogs)


@pytest.mark.parametrize(("env", "reached"), [({}, False), ({"DEEP": "z"}, True)])
def test_an_inlined_function_is_reached_only_if_it_runs_itself(change, env, reached):
    found, build = change("== 'x'", "== 'y'")
    with Workspace() as workspace:
        trace = Tracer(found.sites, workspace).new_trace()
        printed = subprocess.check_output([*trace.launcher, build.program("postgres")], env=env)
        assert (printed, "inlined" in trace.reached()) == (b"101\n", reached)
