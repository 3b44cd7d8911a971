from support import all_notes

from pgweigh.compare import describe_change, shape

TABLE = (
    "create table t as select g a, g % 7 b from generate_series(1, 2000) g;\n"
    "create index on t (a);\nvacuum analyze t;\n"
)


def notes_by_row(run):
    return [" ".join(result.notes) for result in run.results]


def test_a_changed_plan_is_described_and_stored_and_its_statement_runs_once(weigh):
    run = weigh(
        TABLE + "\\timing on\nupdate t set b = b + 1 where a = 7;\n"
        "select 1 / (b = 1)::int from t where a + 0 = 7;",
        ["18", "18,enable_indexscan=off,enable_bitmapscan=off"],
    )
    changed, unchanged = notes_by_row(run)
    assert "The plan differs: Index Scan became Seq Scan." in changed
    assert "plan" not in unchanged
    assert run.exit_status() == 0
    stored = "".join(p.read_text() for p in (run.directory / "artifacts").rglob("*") if p.is_file())
    assert "Index Scan using t_a_idx on t" in stored


def test_a_plan_is_taken_under_the_settings_that_its_own_step_makes(weigh):
    query = "select b from t where a = 7;\n"
    no_index = "set local enable_indexscan = off;\nset local enable_bitmapscan = off;\n"
    run = weigh(
        f"{TABLE}-- pgweigh: step q\n{query}begin;\n{no_index}{query}rollback;\n{query}"
        "set enable_indexscan = off;\n"
        f"{query}reset enable_indexscan;\n-- pgweigh: end\n-- pgweigh: step later\n{query}"
        "-- pgweigh: end\n"
    )
    first_nodes = {
        each.step: [plan.split()[0] for plan in each.plans["18"].split("\n\n")]
        for each in run.analysis.plans
    }
    assert first_nodes == {"q": ["Index", "Seq", "Index", "Bitmap"], "later": ["Index"]}


def test_a_plan_that_only_an_old_sample_changed_is_not_blamed_on_the_build(weigh):
    # One side's statistics come from unlucky rows, as a random sample's might.
    run = weigh(
        "create table t with (autovacuum_enabled = off) as select g, case when "
        "current_setting('my.luck') = 'bad' then 7 else g end a from generate_series(1, 5000) g;\n"
        "analyze t;\nupdate t set a = g;\ncreate index on t (a);\nselect * from t where a = 7;",
        ["18,my.luck=good", "18,my.luck=bad"],
    )
    assert "the build is not the cause" in all_notes(run)


def test_results_that_differ_are_named_loudly_even_beside_a_clock(weigh):
    run = weigh(
        TABLE + "select current_setting('my.n'), extract(epoch from clock_timestamp());\n"
        "select a from t where a < 9 order by a * current_setting('my.n')::int;\n"
        "select a * 1.5::float8 + current_setting('my.n')::int from t;",
        ["18,my.n=1", "18,my.n=-1"],
    )
    value, order, floats = notes_by_row(run)
    assert "The results differ" in value
    assert "another order" in order
    assert "The results differ" in floats
    assert "WARNING: The results differ" in all_notes(run)


def test_chance_and_formatting_raise_no_alarm(weigh):
    run = weigh(
        TABLE + "select b, count(*) from t group by b;\n"
        "select now(), now()::text, pg_backend_pid();\n"
        "select oid, relname from pg_class where relname = 't';\n"
        "select 0.1::float8 + 0.2, 1::float4 / 3, array[1::float8 / 3];",
        ["11", "18,enable_hashagg=off"],
    )
    assert not any("gave" in notes or "order" in notes for notes in notes_by_row(run))


def test_equal_numbers_of_another_type_get_a_quiet_note(weigh):
    run = weigh(
        "select extract(epoch from timestamp '2020-01-01') * 1000, 'a';\n"
        "select round(1.5, current_setting('my.n')::int);\n"
        "select extract(epoch from timestamp '2020-01-01') * current_setting('my.n')::int;",
        ["13,my.n=1", "14,my.n=3"],
    )
    retyped, rescaled, changed = notes_by_row(run)
    assert all("numbers are equal" in n and "differ" not in n for n in (retyped, rescaled))
    assert "The results differ" in changed


def test_releases_with_different_generators_get_a_note_and_no_alarm(weigh):
    run = weigh("select random();\nselect current_setting('my.n');", ["14,my.n=1", "15,my.n=2"])
    assert "random() gives 15,my.n=2 other data" in all_notes(run)
    assert ["results differ" in notes for notes in notes_by_row(run)] == [False, True]


def test_aliases_and_details_are_no_part_of_a_shape():
    old = "Append\n  ->  Seq Scan on p1\n        Filter: (a = 1)\n  ->  Seq Scan on p2"
    new = "Append\n  ->  Seq Scan on p1 p_1\n  ->  Seq Scan on p2 p_2"
    assert shape(old) == shape(new) == ("Seq Scan on p1", "Seq Scan on p2", "Append")


def test_a_change_is_told_in_the_order_of_execution():
    old = shape("Limit\n  ->  GroupAggregate\n        ->  Sort\n              ->  Seq Scan on t")
    new = shape("Limit\n  ->  HashAggregate\n        ->  Seq Scan on t")
    assert describe_change(old, new) == "Sort > GroupAggregate became HashAggregate"
    assert describe_change(("Index Scan using a on t",), ("Index Scan using b on t",)) == (
        "Index Scan using a on t became Index Scan using b on t"
    )


def test_dates_are_compared_whatever_words_the_script_holds(weigh):
    run = weigh(
        "select 'Now or Never', now(), date '1960-07-01' + current_setting('my.n')::int;\n"
        "select make_timestamp(2020, 1, current_setting('my.n')::int, 0, 0, 0), 'random()';",
        ["14,my.n=1", "15,my.n=2"],
    )
    assert all("The results differ" in notes for notes in notes_by_row(run))


def test_a_set_up_that_reads_the_clock_excuses_only_what_it_changes(weigh):
    run = weigh(
        "create table t as select clock_timestamp() a, current_setting('my.n') b;\n"
        "-- pgweigh: snapshot\nselect a from t;\nselect a, b from t;",
        ["18,my.n=1", "18,my.n=2"],
    )
    assert ["gave" in notes for notes in notes_by_row(run)] == [False, True]
    assert "WARNING: The results differ" in all_notes(run)
