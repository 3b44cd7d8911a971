import pytest

from pgweigh.cluster import Psql
from pgweigh.logs import Example
from pgweigh.workloads.application.parameters import Binder
from pgweigh.workloads.application.refusals import why_not_safe

SHOP = """
create schema sales;
create table customer (id int primary key, "Name" text unique, town text, born date);
insert into customer
select g, 'c' || g, case when g = 7 then 'O''Fallon' else 'Paris' end, date '2000-01-01' + g
  from generate_series(1, 100) g;
create table sales.sale (id serial primary key, customer int references customer, amount numeric);
insert into sales.sale (customer, amount) select least(g, 2), g from generate_series(1, 100) g;
alter table customer add tags text[] default '{usual}';
update customer set tags = '{odd}' where id = 1;
analyze;
"""


@pytest.fixture(scope="module")
def psql(server):
    with Psql(server.build, server) as psql:
        psql.command(SHOP)
        yield psql


@pytest.mark.parametrize(
    ("sql", "common", "rare"),
    [
        ("select 1 from customer where town = $1", "$1 = 'Paris'", "$1 = 'O''Fallon'"),
        ("select 1 from customer c where $1 < c.id limit $2", "$1 = '50', $2 = 10", "$1 = '99'"),
        (
            "select 1 from customer c join sales.sale s on s.customer = c.id "
            "where s.customer = any($1) and born between date $2 and $3",
            """$1 = '{"2","1"}', $2 = '2000-02-15', $3 = '2000-02-26'""",
            """$1 = '{"1","2"}'""",
        ),
        (
            "select 1 from sales.sale where customer in ($1 /*, ... */)",
            "$1 = '2', $2 = '1'",
            "$1 = '1', $2 = '2'",
        ),
        ("select 1 from customer where lower(town) like $1", "$1 = 'paris%'", "$1 = 'o''fallon%'"),
        ("select 1 from customer where $1 = any(tags)", "$1 = 'usual'", "$1 = 'odd'"),
        ("select 1 from customer where tags @> array[$1]", "$1 = 'usual'", "$1 = 'odd'"),
        (
            "select 1 from customer where (born, id) > ($1, $2)",
            "$1 = '2000-02-20', $2 = '50'",
            "$1 = '2000-04-09'",
        ),
        (
            'insert into customer (town, "Name", id) values ($1, $2, $3)',
            "$1 = 'Paris', $2 = '~0', $3 = '101'",
            "$1 = 'O''Fallon'",
        ),
        (
            "update sales.sale set amount = amount * $1 where customer = $2",
            "$1 = 1, $2 = '2'",
            "$1 = 1, $2 = '1'",
        ),
        (
            "select date_trunc($1, born), sum(case when town = $2 then $3 else $4 end) "
            "from customer where born > now() - interval $5 group by 1 having count(*) > $6",
            "$1 = 'month', $2 = 'Paris', $3 = 1, $4 = 1, $5 = '1 day', $6 = 1",
            "$1 = 'month', $2 = 'O''Fallon'",
        ),
    ],
)
def test_parameters_get_a_common_and_a_rare_value_that_the_server_accepts(psql, sql, common, rare):
    bound, origin = Binder(psql).bind([Example(sql)])
    assert origin.startswith("the data")
    assert bound[0].values.startswith(common)
    assert bound[1].values.startswith(rare)
    for each in bound:
        psql.command(f"begin; {each.sql}; rollback;")


def test_values_for_several_columns_come_from_one_row(psql):
    sql = 'select count(*) from customer where id = $1 and "Name" = $2'
    assert [psql.ask_value(each.sql) for each in Binder(psql).bind([Example(sql)])[0]] == ["1", "1"]


def test_logged_values_stay_text(psql):
    (bound,), origin = Binder(psql).bind([Example("select $1 || '$1';", r"$1 = 'a''; \q $1'")])
    assert (psql.ask_value(bound.sql), origin) == (r"a'; \q $1$1", "the log")


@pytest.mark.parametrize(
    "sql",
    [r"select 1 \echo x", "select (1", "select 'cut", "select 1; select 2", "select pg_sleep (1)"],
)
def test_what_psql_would_not_send_as_one_harmless_statement_is_not_run(sql):
    assert why_not_safe(sql, True)
    assert not why_not_safe(r"select 'pg_sleep(1); \echo (';", True)
