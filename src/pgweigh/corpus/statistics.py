"""SQL that gives one build the statistics that another has gathered from the same data."""

from __future__ import annotations

from pgweigh.corpus.description import TABLES

_SLOTS = range(1, 6)

FINGERPRINT = """
select md5(string_agg(fact, '' order by fact collate "C")) from (
  select md5(s::text) from pg_stats s where schemaname not in ('pg_catalog', 'information_schema')
  union all select md5(s::text) from pg_stats_ext s
  union all select (relname, relpages, reltuples, relallvisible)::text from pg_class
    where oid >= 16384 and relname !~ '^pg_toast'
) facts (fact);"""
"""Of all that ANALYZE and VACUUM tell the planner."""

GATHER = f"""set search_path = pg_catalog;
set extra_float_digits = 3;
set default_transaction_read_only = off;
select format('alter statistics %s.%I set statistics 10000', stxnamespace::regnamespace, stxname)
from pg_statistic_ext where current_setting('server_version_num')::int >= 130000 \\gexec
{TABLES.strip()}
select format('analyze %s', oid::regclass) from tables
where oid not in (select starelid from pg_statistic)
  or oid in (select stxrelid from pg_statistic_ext)
\\gexec
"""
"""What is missing. Extended statistics cannot be copied, so their sample is made 3 million rows."""


def _each(template: str) -> str:
    return ", ".join(template.replace("#", str(slot)) for slot in _SLOTS)


# Only its binary form tells the type of an anyarray's elements.
_VALUES = """case when stavalues# is null then 'null' else format('array_in(%L, %L::regtype, -1)',
  stavalues#,
  ('x' || encode(substr(array_send(stavalues#), 9, 4), 'hex'))::bit(32)::int::regtype)
end"""
_COLLATION = "case when stacoll# = attcollation then 'attcollation' else stacoll#::text end"

EXPORT = f"""
select 'delete from pg_statistic where starelid >= 16384;'
union all
select format('insert into pg_statistic select attrelid, attnum, %s from pg_attribute '
              'where attrelid = to_regclass(%L) and attname = %L;',
  concat_ws(', ', stainherit::text, stanullfrac, stawidth, stadistinct, {_each("stakind#")},
    {_each("format('%L::regoperator', staop#::regoperator)")}, {_each(_COLLATION)},
    {_each("quote_nullable(stanumbers#)")}, {_each(_VALUES)}),
  starelid::regclass, attname)
from pg_statistic join pg_attribute on (attrelid, attnum) = (starelid, staattnum)
where starelid >= 16384
union all
select format('update pg_class set reltuples = %s where oid = to_regclass(%L);',
  reltuples, oid::regclass)
from pg_class where oid >= 16384 and reltuples > 0 and relnamespace <> 'pg_toast'::regnamespace"""
"""Its rows are statements. It and they must follow GATHER in their sessions."""
