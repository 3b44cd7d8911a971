"""A reply can be sent as it is, and what only its sender needs is on stderr."""

import re
import shlex
from dataclasses import replace

import pytest
from made_up_runs import finished, near, run
from markdown_it import MarkdownIt
from support import command

from pgweigh.analysis import analyse
from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.model import Case, Note, Point, Problem, Profile, Survey, Suspect
from pgweigh.report import render
from pgweigh.report.advice import advice
from pgweigh.report.answer import answer
from pgweigh.report.listings import mailable
from pgweigh.report.review import Text, review_blocks
from pgweigh.report.table import Footnotes
from pgweigh.results import RunDirectory

LONG = "copy t from stdin;\n" + "1\n" * 3100 + "\\."


def sides(ratio, base=1.0):
    return {"master": [base] * 6, "patch": near(base * ratio)}


def suspect(title, ratio=1.5, setup=("create table t (a int);",), **fields):
    case = Case("origin", title, setup, "select a from t;")
    own = Suspect(title, case, "patch", {"instructions": (1000, 1200)}, **fields)
    values = sides(ratio) if isinstance(ratio, float) else {"master": [1, 1], "patch": ratio}
    return [own, *finished({"case": values}, Point(title))]


def review(*records, survey=Survey(counted=9), **fields):  # noqa: B008
    return run([survey, *records], threshold=0.03, is_review=True, **fields)


def reply(data):
    return " ".join(render(analyse(data), "text").split())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"a": sides(1)}, 'On patch against master, "a" is the same within 2%.'),
        (
            {"a": sides(1), "b": sides(1.142), "c": sides(1 / 2.6)},
            '"b" is 14% slower on patch than on master. "c" is 2.6 times faster. '
            '"a" is the same within 2%.',
        ),
        (
            {name: sides(1) for name in "abc"} | {("a", "wal_bytes"): sides(1.053, 8000)},
            "On patch against master, all 3 steps are the same within 2%. "
            '"a" writes 5.3% more WAL.',
        ),
        (
            {str(n): sides(n) for n in (1, 3, 4, 5, 6)},
            '"6" is 6.0 times slower on patch than on master. "5" is 5.0 times slower. '
            "Of the other 3 steps, 2 are slower and 1 is the same within 2%.",
        ),
    ],
)
def test_the_answer_names_the_statements(cells, expected):
    assert answer(analyse(run(finished(cells)))) == expected


@pytest.mark.parametrize("build", ["master", "patch"])
def test_a_query_that_failed_on_one_build_says_so_and_has_no_figure_there(build):
    note = Note("The step failed: no such function", "q", None, build, "voids", failed=True)
    data = run(finished({"q": sides(0.01)}, notes=(note,)))
    assert reply(data).startswith(f'"q" failed on {build}. ')
    assert re.search(rf"q (- 10.0 ms|1.00 s -) failed on {build} \[1\]", reply(data))
    assert ("unclear" in reply(data), analyse(data).results[0].verdict) == (False, "unclear")


def test_a_real_query_that_only_one_release_can_run_is_said_to_fail(weigh):
    done = weigh("\\timing on\nselect 1;\nselect uuidv7() is null;", builds=["17", "18"])
    assert [result.failed_on for result in done.results] == [(), ("17",)]
    assert done.report().startswith('"select uuidv7() is null" failed on 17.')


def test_a_hint_is_a_command_for_the_sender_and_not_part_of_the_reply(tmp_path):
    hints = (f"Run: pgweigh resume RUN --max-time {limit}" for limit in ("30s", "10m", "2m"))
    data = run(finished({"q": sides(2)}, notes=tuple(Note("", "q", hint=hint) for hint in hints)))
    (line,) = advice(analyse(data), tmp_path / "my run")
    assert shlex.split(line)[2:] == ["resume", str(tmp_path / "my run"), "--max-time", "10m"]
    assert not re.search(r"resume|\[1\]", reply(data))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("/home/me/q.sql -b p=18+/tmp/v1.patch --out /tmp/r", "q.sql -b p=18+v1.patch"),
        ("-b 18+/a/x.patch -b 18+/b/x.patch", "-b 18+/a/x.patch -b 18+/b/x.patch"),
        ("-b /opt/pg/18.1 --format=text", "-b /opt/pg/18.1"),
    ],
)
def test_the_command_loses_the_senders_directories_where_it_stays_clear(given, shown):
    assert reply(run([], command=f"pgweigh run {given}")).endswith(f"pgweigh run {shown}")


def test_a_long_script_is_attached_and_stderr_names_the_file(tmp_path):
    data = review(
        *suspect("long", setup=("create table t (a int);", LONG)),
        command="pgweigh review -b master -b 'patch=master+my v1.patch' --max-time 1m",
    )
    directory = RunDirectory.create(tmp_path / "run", data.manifest)
    for record in data.records:
        directory.append(record)
    done = command("report", directory.path)
    assert "The script is attached as regression-1.sql." in done.stdout
    assert not re.search(rf"reproducers|RUN|\.\.\.|{tmp_path}", done.stdout)
    attach, again = done.stderr.splitlines()
    file = directory.path / "attachments/regression-1.sql"
    assert (attach.split()[-1], LONG in file.read_text()) == (str(file), True)
    assert shlex.split(again)[-4:] == ["-b", "master", "-b", "patch=master+my v1.patch"]


SCRIPTS = [
    f"select '{'a  b ' * 9}', {'1 + ' * 30}1; -- {'why ' * 30}",
    f"select '{'x, ' * 100}' || '{'y' * 47}''{'z' * 40}';",
    "select 'caf\u00e9 \\ \U0001f600', 'two\n  lines';",
    f"select array[{','.join(map(str, range(99)))}];",
    f"select {'1 + ' * 16}1 as one, 'a' as text \\gset\nselect :one, {'1 + ' * 13}length(:'text');",
    f"create temp table t (a text);\ncopy t from stdin;\nit's  {'a ' * 30}\n\\.\ntable t;",
    f"create function pg_temp.f() returns text language sql as $$ select {'1 + ' * 30}1 "
    f"|| ' a  b' $$;\nselect pg_temp.f() || $q$ {'c  ' * 15}$q$;",
]


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_a_folded_script_gives_what_the_script_gives(server, script):
    folded = mailable(script)
    assert (folded.isascii(), max(map(len, folded.splitlines())) <= 72) == (True, True)
    answers = []
    for text in (script, folded):
        with Psql(server.build, server) as psql:
            assert not psql.send([encode(f"{text}\n")], "the script").errors
            answers.append(psql.output.read_bytes())
    assert answers[0] == answers[1] != b""


def test_the_script_in_a_reply_is_whole_and_is_not_indented():
    setup = ("create table t (a text);", "copy t from stdin;\n```\n\\.")
    analysis = analyse(review(*suspect("a", 0.5, setup)))
    script = analysis.review.findings[0].script
    (fence,) = (t for t in MarkdownIt().parse(render(analysis, "markdown")) if t.type == "fence")
    assert (fence.content, f"\n\n{script}\n" in render(analysis, "text")) == (script, True)


def test_a_crash_comes_first_and_has_its_script():
    case = Case("origin", "skew", ("create table t ();",), "select from t;")
    text = reply(
        review(*suspect("a"), Problem(Point("origin"), "skew", "patch", "crash", "", case))
    )
    assert text.startswith('"skew" crashes on patch. "a" is 50% slower on patch than on master.')
    assert "create table t (); select from t;" in text


def test_a_page_gets_every_list_and_every_script_whole():
    names = tuple(f"origin: case {n}" for n in range(50))
    found = (record for n in range(7) for record in suspect(f"s{n}", setup=(LONG,)))
    analysis = analyse(review(*found, survey=Survey(counted=9, unexamined=names)))
    blocks = [b for b in review_blocks(analysis, Footnotes(analysis), True) if isinstance(b, Text)]
    assert [LONG in block.text for block in blocks if block.kind == "sql"] == [True] * 7
    assert [len(block.items) for block in blocks if block.items] == [50]
    assert all(LONG in result.script for result in analysis.results)


def test_an_undecided_case_has_its_range_in_words():
    text = reply(review(*suspect("a", [1.05, 1.12])))
    assert re.search(r'could not decide: "a" \(between \d+% faster and \d+% slower\)', text)


def test_a_first_look_and_a_recheck_claim_no_more_than_they_did():
    survey = Survey(counted=9, narrowed=True, earlier=("a",))
    first, again = (
        reply(review(survey=replace(survey, depth=d))) for d in ("first look", "recheck")
    )
    assert "with no search" in first
    assert again.startswith("No earlier regression was confirmed on patch against master. Only")
    assert not re.search("New:|No other case|9 cases", again)


def test_a_profile_blames_the_builds_own_function_and_not_the_c_library():
    stacks = {"master": {"main;run;scan": 1000}}
    stacks["patch"] = stacks["master"] | {"main;run;copy_all;__memmove_avx_unaligned": 1000}
    profiles = (
        Profile(Point("a"), "case", build, n, 1, 0.001, stacks[build])
        for build in stacks
        for n in range(3)
    )
    places = dict.fromkeys(("main", "run", "scan", "copy_all"), ("src/a.c", 12))
    text = reply(review(*suspect("a", 2.0, places=places), *profiles))
    assert "The time in copy_all (src/a.c:12) and its callees went from 0 to 1.00 s." in text
