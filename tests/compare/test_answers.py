import subprocess
import sys

import pytest

from pgweigh.compare import Difference, difference, digest, is_ordered, leaves_choice


def judged(old, new, again=None, *, ordered=False, types=()):
    old, new, again = (
        digest(text.encode().splitlines(), types) for text in (old, new, again or old)
    )
    return difference(old, new, lambda: again, ordered=ordered)


@pytest.mark.parametrize(
    ("old", "new", "again", "ordered", "expected"),
    [
        ("1|a\n2|b", "2|b\n1|a", None, False, Difference.NONE),
        ("1|a\n2|b", "2|b\n1|a", None, True, Difference.ORDER),
        ("1|a\n2|b", "2|b\n1|a", "2|b\n1|a", True, Difference.CHANCE),
        ("1|a\n2|b", "1|b\n2|a", None, False, Difference.VALUES),
        ("1|a", "1|a\n|", None, False, Difference.VALUES),
        ("1|a", "1|a|b", None, False, Difference.VALUES),
        ("10:01|a", "10:02|a", "10:03|a", False, Difference.CHANCE),
        ("10:01|a", "10:02|b", "10:03|a", False, Difference.VALUES),
        ("10:01", "10:02\n10:02", "10:03", False, Difference.VALUES),
        ("10:01|a\n10:01|b", "10:02|b\n10:02|a", "10:03|a\n10:03|b", True, Difference.ORDER),
        ("1", "1\n2", "1\n2\n3", False, Difference.CHANCE),
    ],
)
def test_only_what_two_runs_of_the_baseline_agree_on_counts(old, new, again, ordered, expected):
    assert judged(old, new, again, ordered=ordered) is expected


def test_numbers_are_compared_by_value():
    assert judged("1.50", "1.5", types=["numeric(5,2)"]) is Difference.NOTATION
    assert judged("0.3", "0.30000000000000004", types=["double precision"]) is Difference.NONE
    assert judged("0.3", "0.31", types=["double precision"]) is Difference.VALUES
    assert judged("0.3\nNaN", "0.3\nInfinity", types=["real"]) is Difference.VALUES


def test_a_digest_is_the_same_in_another_process():
    code = "from pgweigh.compare import digest; print(digest([b'a|1', b'b|2']))"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == str(digest([b"a|1", b"b|2"]))


@pytest.mark.parametrize(
    ("query", "ordered"),
    [
        ("select a from t order /* c */ by a", True),
        ("((select a from t order by a));", True),
        ("(select 1) union (select 2) order by 1", True),
        ("select ')' from t order by 1", True),
        ("(select 1 order by 1) union (select 2 order by 1)", False),
        ("select rank() over (order by a) from (select a from t order by a) s", False),
        ("select $$order by$$ -- order by", False),
        ("(select 1", False),
    ],
)
def test_only_a_query_s_own_order_by_counts(query, ordered):
    assert is_ordered(query) is ordered


def test_words_in_data_leave_no_choice():
    assert leaves_choice("select a from t limit 1")
    assert not leaves_choice("select 'limit', \"fetch\" from t")
    assert not leaves_choice("select a from t order by a limit 1")
