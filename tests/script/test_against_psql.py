"""The real psql as the judge of where statements end.

In single-step mode psql shows each query before sending it. A script is stepped through twice:
as it stands, and as pgweigh's statements with a marker after each. Both must show the same
queries, and each SQL statement must account for exactly one.
"""

import os
import re
import select
import subprocess

import pytest

from pgweigh import process
from pgweigh.builds.upstream import release_source
from pgweigh.cluster import Player, Psql
from pgweigh.script import Statement, load_script
from pgweigh.script.splitter import split
from pgweigh.script.tokens import fold

QUERY_OR_MARKER = re.compile(
    rb"^@@(\d+)$|/\*\*\(Single step[^\n]*\n(.*?)\n/\*\*\(press return[^\n]*\n", re.S | re.M
)
QUESTION = b"to cancel)*******************/\n"
# Only these are really sent, since they change how psql reads what follows.
MATTERS = re.compile(
    r"(?is)(?:.*;\s*)?(?:copy\s[^;]*from\s+std|(?:re)?set\s+(?:local\s+)?standard_conforming)"
)
# Commands that reach outside psql, wait, or end the file early become harmless ones.
WHOLE_LINE = re.compile(r"\\(?:!|(?:e[fv]|unrestrict)\b|[ow]\s+\|)")
OUTSIDE = re.compile(
    r"\\(?:c|connect|cd|e|edit|ir?|include\w*|o|out|w|write|s|setenv|lo_\w+|prompt|password|q|quit"
    r"|restrict|(?:start|sync|end)pipeline|flush\w*|getresults|close_prepared)(?![^\s\\'])"
)


def disarm(text):
    text = OUTSIDE.sub(r"\\echo", WHOLE_LINE.sub(r"\\h ", text))
    return re.sub(r"\\(?:watch|sendpipeline)\b", r"\\gset", text).replace("`", "~")


def step_through(server, path):
    """The queries that psql would send, and between them the numbers of the markers."""
    psql = process.spawn(
        [server.build.program("psql"), "-Xqs", "-f", path],
        env={**server.build.env, **server.client_environment(), "PGCLIENTENCODING": "UTF8"},
        cwd=path.parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    events, output = [], b""
    with psql:
        try:
            while select.select([psql.stdout], [], [], 60)[0]:
                chunk = os.read(psql.stdout.fileno(), 2**16)
                output += chunk
                if chunk and not output.endswith(QUESTION):
                    continue
                for marker, query in QUERY_OR_MARKER.findall(output):
                    text = fold(query.decode("utf-8", "surrogateescape"))
                    events.append(int(marker) if marker else text)
                if not chunk:
                    return events
                os.write(psql.stdin.fileno(), b"\n" if MATTERS.match(events[-1]) else b"x\n")
                output = b""
        finally:
            process.kill(psql)
    pytest.fail(f"psql hangs on {path}")


def queries(events):
    squeezed = ("".join(event.split()).rstrip(";") for event in events if isinstance(event, str))
    return [query for query in squeezed if query]


def compare(server, path):
    """Asserts that psql and the splitter agree; gives the number of queries compared."""
    statements = [item for item in split(path) if isinstance(item, Statement)]
    marked = path.with_suffix(".marked")
    with marked.open("wb") as file:
        for index, statement in enumerate(statements):
            file.write(statement.text.encode("utf-8", "surrogateescape") + b"\n")
            file.writelines(statement.data.chunks() if statement.data else ())
            file.write(b"\\echo\n\\echo @@%d\n" % index)
    expected, found = queries(step_through(server, path)), step_through(server, marked)
    assert queries(found) == expected, path.name
    sent = 0
    for event in found:
        if isinstance(event, str):
            sent += 1
            continue
        statement = statements[event]
        assert sent == (statement.kind == "sql" or statement.command == "copy"), statement.where
        sent = 0
    assert sent == 0
    return len(expected)


TRICKY = r"""
select ';', "a;b", E'\';', '\', U&'\0041;', b'1', x'1''a;'; select $$;$$, $é$ $$; $é$, a$$b, $1;
select 1e'\'; select 1$$;$$; select :e'\'; select ::e'\';';
/* ; /* ; */ ; */ select 1 +-- ;
  2 */* ; */ 3;
create rule r as on insert to t do (select 1; select 2); select 1);
create or replace procedure p(begin int) begin atomic select case when true then 1 end; end;
create function f() returns int return case when true then 1 end;
begin; select 1 \; select 2; end;
copy a from stdin \; copy b from stdin; select 'same line';
';
\.
";
\.
\copy t (a) from stdin
select 'data';
\.
set standard_conforming_strings = off;
select '\';', b'\', U&'\';
reset standard_conforming_strings;
\set a 1 \set b '; \\' \\ select :a, :'b' \g \gset p_ \echo x
select 1
\echo in the middle
+ :a
\set a 2
+ :a;
\set two 'select 1; select 2;'
:two
select 'dropped' \r
select $1 \bind 'a;' \g
\bind 2 \g
\if false
  explain
\else
  explain verbose
\endif
select \if true \\ (1 \else \\ (2 \endif \\ );
select 'no semicolon' -- the end
"""


def test_psql_agrees_on_a_tricky_script(server, write):
    assert compare(server, write(TRICKY)) == 29


@pytest.mark.slow
def test_psql_agrees_on_all_of_postgresqls_regression_scripts(server, write):
    source = release_source("18", print)
    names = [name for name in source.files if re.fullmatch(r"src/test/regress/sql/.*\.sql", name)]
    total = 0
    for name, content in source.contents(names):
        text = disarm(content.decode("utf-8", "surrogateescape"))
        assert not re.search(r"\\(?:!|c\s|connect\b)", text)
        total += compare(server, write(text.encode("utf-8", "surrogateescape"), name))
    print(f"{len(names)} scripts, {total} queries")
    assert len(names) > 200
    assert total > 40_000


def test_a_script_sent_one_statement_at_a_time_does_what_it_says(server, write):
    write("insert into seen values ('included');", "part.sql")
    script = r"""\restrict key
create temp table seen (what text); -- café
copy seen from stdin;
copied
\.
\unrestrict key
\i part.sql
\if :flag
  insert into seen /* café */ values ('branch');
\else
  insert into seen values ('other branch');
\endif
\startpipeline
insert into seen values ($1) \bind piped \sendpipeline
\endpipeline
select 'insert into seen values (''generated'')' \gexec
do $$ begin -- café
~~insert into seen values ('block ${n}'); end $$ -- no semicolon"""
    path = write(script.replace("~", "\xa0").replace("\n", "\r\n").encode("utf-8-sig"))
    with Psql(server.build, server, variables={"flag": "on"}) as psql:
        Player(psql, load_script(path, {"n": 7}), seed=0).play_all("script")
        seen = [what for (what,) in psql.ask("table seen")]
    assert seen == ["copied", "included", "branch", "piped", "generated", "block 7"]


def test_a_plain_dump_is_restored(server, write):
    environment = {**server.build.env, **server.client_environment()}
    with Psql(server.build, server) as psql:
        psql.command('create database "a shop";')
    with Psql(server.build, server, database="a shop") as psql:
        psql.command(
            "create table t as select g, E'a\\\\.\\n;''' as b from generate_series(1, 20000) g;"
            "create function f() returns bigint"
            " begin atomic select count(distinct (g, b)) from t; end;"
        )
    dump = process.run([server.build.program("pg_dump"), "-C", "a shop"], env=environment).stdout
    with Psql(server.build, server) as psql:
        psql.command('drop database "a shop" (force);')
        Player(psql, load_script(write(dump)), seed=0).play_all("dump")
        assert psql.ask_value("select public.f()") == "20000"
