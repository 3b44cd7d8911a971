import pytest
from made_up_runs import POINT, build, manifest, near, rounds

from pgweigh.analysis import analyse
from pgweigh.analysis.masking import masked_run
from pgweigh.model import Note, Outline, RunData
from pgweigh.passwords import MASK, Passwords
from pgweigh.report import render
from pgweigh.script.labels import unique_labels


@pytest.mark.parametrize(
    ("text", "password"),
    [
        ("CREATE ROLE a LOGIN ENCRYPTED PASSWORD\n  '{}' VALID UNTIL 'infinity';", "it''s me"),
        ("alter user a password E'{}';", r"a\'b"),
        ("alter user a password $x${}$x$;", "a'b"),
        ("alter user a password '{}", "cut sho..."),
        ("execute 'alter role a password ''{}''';", "hunter2"),
        ("create user mapping for a server s options (user 'a', password '{}');", " x"),
        ("""options ("password" '{}', secret_access_key '{}')""", "hunter2"),
        ("select dblink('host=h password={} user=a', 'select 1');", "hun,ter2"),
        ("select dblink('host=h password = {}', 'select 1');", "hunter2"),
        ("select dblink($$host=h password={} user=a$$, 'select 1');", "hunter2"),
        ("create subscription s connection 'password=''{}'' host=h' publication p", "a b"),
        ("\\connect postgresql://a:{}@h/db", "hun@ter2"),
        ("postgresql://h/db?password={}&sslmode=require", "hunter2"),
        ("set my.password to '{}'; set local my.api_key = {};", "hunter2"),
        ("select set_config('my.db_password', '{}', false);", "hunter2"),
        ("\\set password {}\n\\setenv PGPASSWORD '{}'", "hunter2"),
        ("\\! PGPASSWORD={} psql", "hunter2"),
        ("sysbench --pgsql-password={} --password {} run", "hunter2"),
        ('"my.password" = "{}"', "a b"),
        ("The build's error: LINE 1: create role a password '{}' x", "hunter2"),
        ("insert into t values ('{}')", "SCRAM-SHA-256$4096:c2FsdA==$a+b/c=:ZGVm"),
        ("1\t{}\n", "md5" + "0a" * 16),
    ],
)
def test_a_password_is_masked_and_nothing_around_it(text, password):
    masked = Passwords().masked(text.replace("{}", password))
    assert masked == text.replace("{}", MASK)
    assert Passwords().masked(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "set password_encryption = 'md5'; set passwordcheck.min_password_length=8;",
        "select password from a join b on a.password=b.password where secret = $1;",
        "update t set password=md5(name), pw = other;",
        "select 'bad password ' || name, 'password=' || x, 'secret', 'y';",
        "alter role a password null; alter role a password ''; alter role a password :'p';",
        "create table t (password text default 'none');",
        "psql --no-password mydb",
    ],
)
def test_what_only_mentions_passwords_is_left_alone(text):
    assert Passwords().masked(text) == text


@pytest.mark.parametrize("format", ["text", "markdown", "json", "csv", "html"])
def test_rows_and_builds_that_differ_only_in_a_password_stay_apart(format):
    start = "alter role a_name_that_is_long_enough_to_be_cut_short with login password"
    titles = [f"{start} '{'hunter' * 8}{n}'" for n in (1, 2)]
    labels = unique_labels([(title, "") for title in titles])
    assert "password" not in labels[0]
    builds = [
        build(f"18,my.secret=hunter{n}", settings={"my.secret": f"hunter{n}"}) for n in (3, 4)
    ]
    cells = {label: {builds[0].name: near(1), builds[1].name: near(2)} for label in labels}
    whole = dict(zip(labels, titles, strict=True))
    described = manifest(
        builds,
        settings={"primary_conninfo": "host=h password=hunter5"},
        command="""pgweigh run --sql 'create role a password '"'"'hunter6'"'"''""",
        scripts={"t.sql": "create role a password 'hunter7';"},
    )
    outline = Outline(POINT, tuple(labels), (Note(f"See {labels[0]}."),), titles=whole, sql=whole)
    analysis = analyse(masked_run(RunData(described, (outline, *rounds(cells)))))
    assert [(r.ratio, r.rounds) for r in analysis.results] == [(pytest.approx(2), 6)] * 2
    assert "unter" not in render(analysis, format)
