import pytest

from pgweigh.counting.edits import find_edits

OLD = """#define LIMIT 10
static int helper(int a);
static const int table[] = {1, 2};

/* A comment with a brace { */
static int
helper(int a)
{
#ifdef ONE
	if (a) {
#else
	if (!a) {
#endif
		return '{';
	}
	return a + LIMIT;
}

pg_attribute_target("avx") Datum outer(PG_FUNCTION_ARGS) {
	elog(ERROR, "a } in /* text");
}
"""


def edits(old, new, path="a.c"):
    assert old in OLD
    return find_edits([(path, OLD, OLD.replace(old, new))])


@pytest.mark.parametrize(
    ("old", "new", "functions", "elsewhere"),
    [
        ("a + LIMIT", "a - LIMIT", {"helper"}, False),
        ("/* text", "/* other text", {"outer"}, False),
        ("LIMIT 10", "LIMIT 11", set(), True),
        ("{1, 2}", "{1, 3}", set(), True),
        ("A comment", "Another\ncomment", set(), False),
        ("\treturn a", "\t/* why */\n\n\treturn   a", set(), False),
        ("pg_attr", "int\nfresh(void (*f) (int))\n{\n}\npg_attr", {"fresh"}, False),
    ],
)
def test_an_edit_is_tied_to_its_function(old, new, functions, elsewhere):
    found = edits(old, new)
    assert (set(found.functions), found.elsewhere) == (functions, elsewhere)


def test_an_inline_function_of_a_header_lands_elsewhere():
    assert edits("a + LIMIT", "a", "a.h").elsewhere


def test_a_changed_line_lies_within_the_lines_of_its_function():
    found = edits("a + LIMIT", "/* two\n lines */ a - LIMIT")
    (path, span), lines = found.functions["helper"], [number for _, number in found.lines]
    text = OLD.replace("a + LIMIT", "/* two\n lines */ a - LIMIT").splitlines()
    assert (path, text[span[-1] - 1], "helper" in text[span[0]]) == ("a.c", "}", True)
    assert "a - LIMIT" in text[lines[-1] - 1]
    assert set(lines) <= set(span)
