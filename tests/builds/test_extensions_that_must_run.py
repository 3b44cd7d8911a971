import dataclasses

import pytest

from pgweigh.builds.preloading import ByHand, to_preload
from pgweigh.engine.preflight import needed_parts
from pgweigh.study import load_study, points

PGXS = "PG_CONFIG = pg_config\nPGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n"
WATCHER = """
#include "postgres.h"
#include "miscadmin.h"
#include "fmgr.h"
#include "utils/guc.h"
PG_MODULE_MAGIC;
static bool watching;
void _PG_init(void) {
    if (process_shared_preload_libraries_in_progress)
        DefineCustomBoolVariable("watcher.on", "", NULL, &watching, true, PGC_USERSET, 0,
                                 NULL, NULL, NULL);
}
"""
IN_CXX = """
#include <vector>
extern "C" {
#include "postgres.h"
#include "fmgr.h"
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(three);
Datum three(PG_FUNCTION_ARGS) { PG_RETURN_INT32((int) std::vector<int>(3).size()); }
}
"""
STUDY = """
[workloads.w]
script = "q.sql"
metrics = ["answer"]
extensions = ["pg_stat_statements"]
[metrics.answer]
sql = '''select 100 * three() + 10 * current_setting('watcher.on')::bool::int
         + (select least(1, count(*)) from pg_stat_statements)'''
"""


def test_a_module_in_cxx_is_compiled_and_those_that_need_it_are_preloaded(weigh, tmp_path):
    files = {
        "watcher/Makefile": f"MODULES = watcher\n{PGXS}",
        "watcher/watcher.c": WATCHER,
        "cxx/Makefile": "MODULE_big = cxx\nOBJS = cxx.o\nSHLIB_LINK = -lstdc++\nEXTENSION = cxx\n"
        f"DATA = cxx--1.sql\n{PGXS}CXXFLAGS += $(CFLAGS)\n",
        "cxx/cxx.cpp": IN_CXX,
        "cxx/cxx.control": "default_version = '1'\nmodule_pathname = '$libdir/cxx'\n",
        "cxx/cxx--1.sql": "create function three() returns int as 'MODULE_PATHNAME' language c;",
        "q.sql": "select 1;",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    build = f"a=17+ext:{tmp_path}/watcher+ext:{tmp_path}/cxx,shared_preload_libraries=auto_explain"
    run = weigh(STUDY, [build], name="study.toml")
    assert run.results[0].value == 311
    assert "a has watcher in shared_preload_libraries." in run.analysis.notes


@pytest.mark.parametrize(
    ("settings", "script", "expected"),
    [
        ({}, "", ["auto_explain", "pg_stat_statements"]),
        ({"session_preload_libraries": "x, '$libdir/auto_explain'"}, "", ["pg_stat_statements"]),
        ({"shared_preload_libraries": "pg_stat_statements"}, "LOAD 'auto_explain';", []),
        ({}, "load 'pg_stat_statements';", ["auto_explain", "pg_stat_statements"]),
    ],
)
def test_a_module_that_the_study_loads_itself_is_left_to_it(server, settings, script, expected):
    build = server.build
    added = [next(build.prefix.glob("lib/**/auto_explain.so"))]
    with_module = dataclasses.replace(build, added_files=tuple(added))
    contrib = ["pg_stat_statements", "pg_prewarm", "hstore"]
    assert to_preload(with_module, contrib, ByHand.of([settings], [script])) == expected


def test_the_locale_of_a_dump_asks_for_icu_but_its_settings_not_for_jit(tmp_path):
    (tmp_path / "shop.sql").write_text(
        "--\n-- PostgreSQL database dump\n--\n"
        "CREATE DATABASE shop WITH LOCALE_PROVIDER = icu ICU_LOCALE = 'de';\n"
        "ALTER DATABASE shop SET jit TO 'on';\n"
    )
    study = load_study(sql="select 1", setup=tmp_path / "shop.sql", builds=["18"])
    assert needed_parts(study, points(study)) == {"icu"}
