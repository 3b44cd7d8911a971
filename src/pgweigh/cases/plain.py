"""The most ordinary statements, from which to search when nearly everything executes a change."""

from __future__ import annotations

from pgweigh.cases.suite import SETTINGS
from pgweigh.model import Case

_SETUP = (
    "create table t (id int, n int, s text);",
    "insert into t select g, g % 10, 'row ' || g from generate_series(1, 200) g;",
    "analyze t;",
)
_STATEMENTS = {
    "a scan": "select max(s) from t where n > 1;",
    "a join": "select a.n, count(*) from t a join t b on b.id = a.n group by 1 order by 1;",
    "an UPDATE": "begin;\nupdate t set n = 2 where id < 9;\nrollback;",
    "a new table": "begin;\ncreate table made (id int primary key, s text);\nrollback;",
}
PLAIN_CASES = [Case("plain", title, _SETUP, sql, SETTINGS) for title, sql in _STATEMENTS.items()]
