import csv
import html
import io
import json
import re
import shlex
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_runs import POINT, finished, near, never_finished, run
from markdown_it import MarkdownIt

from pgweigh.analysis import analyse
from pgweigh.errors import BadInput
from pgweigh.model import CheckResult, Ending, Failure, Note, Point, Profile
from pgweigh.report import render
from pgweigh.report.figures import change
from pgweigh.report.labels import shorten

SIDES = {"master": [1.0] * 6, "patch": near(1.5)}
pieces = [
    "SELECT ",
    "a_b",
    "x" * 40,
    " ",
    "\n",
    "\u00e9",
    "e",
    "\u65e5",
    "\udce9",
    "\x1b",
    "1",
    "(",
]
texts = st.lists(st.sampled_from(pieces), min_size=1, max_size=12).map("".join)
numbers = st.one_of(st.sampled_from([0.0, 1.0]), st.floats(1e-12, 1e18), st.floats(-1e18, -1e-12))


def report(cells, form="text", **fields):
    return render(analyse(run(finished(cells), **fields)), form)


@st.composite
def odd_runs(draw):
    builds = draw(st.lists(texts, min_size=1, max_size=4, unique=True))
    steps = draw(st.lists(texts, min_size=1, max_size=3, unique=True))
    metric = draw(st.sampled_from(["time", "wal_bytes", "balance"]))
    values = st.lists(numbers, min_size=0, max_size=3)
    text = draw(texts)
    records = [
        CheckResult(text, builds[0], False, text, text),
        CheckResult("regress", text + "2", None, text),
        Ending(Point(text), "failed", Failure(text, text, text)),
        Profile(POINT, text, builds[0], 0, 1, 0.001, {f"main;{text}": 900}),
        Profile(POINT, text, builds[-1], 1, 1, 0.001, {"main": 900}),
    ]
    for value in draw(st.lists(texts, min_size=1, max_size=2, unique=True)):
        cells = {(step, metric): {name: draw(values) for name in builds} for step in steps}
        notes = tuple(Note(f"{text}{n}", steps[0], level="warning") for n in range(len(text) % 30))
        records += finished(cells, Point("w", ((text, value),)), notes)
    return run(records, builds, title=text, command=text * 3, settings={text: text})


@settings(derandomize=True, deadline=None, max_examples=120)
@given(odd_runs())
def test_any_run_renders_as_ascii_in_72_columns_and_as_strict_json(data):
    analysis = analyse(data)
    for line in render(analysis, "text").split("\n"):
        assert re.fullmatch("[ -~]*", line)
        # Only a word that is too long for a line may pass the margin.
        assert len(line) <= 72 or max(map(len, line.split())) > 68 or "'" in line
        assert not re.search(r"\+-(inf|[\d.]+e|\d{6})", line)
    parsed = json.loads(render(analysis, "json"), parse_constant=pytest.fail)
    table = list(csv.reader(io.StringIO(render(analysis, "csv").encode().decode())))
    assert len(parsed["results"]) == len(table) - 1 == len(analysis.results)
    assert render(analysis, "markdown").encode()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(texts, max_size=8, unique=True), st.integers(9, 40))
def test_labels_stay_distinct_however_they_are_shortened(labels, width):
    short = shorten(labels, width).values()
    assert len(set(short)) == len(labels)
    assert all(len(label) <= width for label in short)


def test_a_shortened_label_keeps_each_part_that_differs():
    template = "SELECT sum(amount) FROM ledger_of_{} WHERE posted AND account_number < {}"
    parts = [(table, n) for table in ("north", "south") for n in ("10", "1000")]
    short = shorten([template.format(*part) for part in parts], 36).values()
    for label, (table, n) in zip(short, parts, strict=True):
        assert label.startswith("SELECT")
        assert table in label
        assert label.endswith(n)


def test_json_has_the_promised_keys():
    parsed = json.loads(report({"q": SIDES}, "json"))
    assert parsed["format"] == 1
    assert {"builds", "results", "notes", "checks"} <= parsed.keys()
    assert {"name", "version", "sha256"} <= parsed["builds"][0].keys()
    expected = {
        "workload": "test",
        "step": "q",
        "params": {},
        "metric": "time",
        "unit": "s",
        "clock": "cpu",
        "baseline": "master",
        "build": "patch",
        "baseline_value": 1.0,
        "rounds": 6,
        "schedule": "duet",
        "verdict": "worse",
        "notes": [],
    }
    result = parsed["results"][0]
    assert expected.items() <= result.items()
    assert result["interval"][0] < result["ratio"] == result["value"] < result["interval"][1]


@pytest.mark.parametrize("step", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =x", "\t1"])
def test_csv_keeps_a_spreadsheet_from_running_a_label(step):
    (row,) = csv.DictReader(io.StringIO(report({step: SIDES}, "csv")))
    assert (row["step"], row["verdict"]) == ("'" + step, "worse")
    assert float(row["interval_low"]) < float(row["ratio"]) == pytest.approx(1.5, rel=0.001)


def test_markdown_shows_users_text_as_text():
    step = r"SELECT '</script><b>' || *a* || _b_ || `c` || [d](e) ~~f~~ &amp; \ #"
    tokens = MarkdownIt("js-default", {"html": True}).parse(report({step: SIDES}, "markdown"))
    (cell,) = (token for token in tokens if token.content.startswith("SELECT"))
    assert [(child.type, child.content) for child in cell.children] == [("text", step)]


def test_a_change_without_a_better_direction_reads_changed():
    assert re.search(r"\+50\.0% \+-0\.\d +changed", report({("q", "balance"): SIDES}))


@pytest.mark.parametrize(
    ("ratio", "interval", "shown"),
    [
        (1.277, (1.04, 1.567), ("+27.7%", "(+4 to +57)")),
        (1.277, (0.98, 1.664), ("+27.7%", "+-39")),
        (1.277, (1.20, 1.359), ("+27.7%", "+-8.2")),
        (1 / 2.6, (1 / 4.7, 1 / 1.44), ("2.6x", "(1.4 to 4.7)")),
    ],
)
def test_a_margin_reaches_no_change_only_if_the_interval_does(ratio, interval, shown):
    (result,) = analyse(run(finished({"q": SIDES}))).results
    assert change(replace(result, ratio=ratio, interval=interval)) == shown


@pytest.mark.parametrize(("after", "shown"), [(3e6, "0%"), (3e6 - 2, "-0.00007%")])
def test_a_tiny_exact_change_shows_its_first_digit(after, shown):
    sides = {"master": [3e6] * 2, "patch": [after] * 2}
    (result,) = analyse(run(finished({("q", "wal_bytes"): sides}))).results
    assert change(result) == (shown, "exact")


def test_both_sides_of_a_row_are_rounded_alike():
    sides = {"master": [389268.0] * 2, "patch": [408750.5] * 2}
    assert re.search("380 kB +399 kB", report({("q", "wal_bytes"): sides}))


def test_a_check_that_could_not_run_never_reads_passed():
    analysis = analyse(run([CheckResult("indent", "patch", None, "no perl")]))
    for form in ("text", "markdown"):
        assert "NOT RUN" in render(analysis, form)
        assert "passed" not in render(analysis, form)


@pytest.mark.parametrize(
    "arguments", ["-b 18 " * 30, "x" * 200 + " y", "'" + "select 1, " * 20 + "' -v 'a=b  c'"]
)
def test_a_folded_command_means_the_same_to_a_shell(arguments):
    command = f"printf '<%s>' {arguments}"
    folded = report({"q": SIDES}, command=command).partition("Command:")[2]
    outputs = [subprocess.check_output(["sh", "-c", text]) for text in (command, folded)]
    assert outputs[0] == outputs[1]


def test_an_unknown_format_names_the_known_ones():
    with pytest.raises(BadInput, match="markdown"):
        report({"q": SIDES}, "xml")


@pytest.mark.parametrize(
    ("before", "after", "stopped", "row", "ratio"),
    [
        (0.16, 6.5, ["patch"], "160 ms >6.50 s >40x slower", ">40.6"),
        (6.5, 0.16, ["master"], ">6.50 s 160 ms >40x faster", "<0.024"),
        (10, 2.5, ["patch"], "10.0 s >2.50 s >-75% unclear", ">0.25"),
        (4, 3, ["master"], ">4.00 s 3.00 s <-25% unclear", "<0.75"),
        (4, 3, ["master", "patch"], ">4.00 s >3.00 s unclear", ""),
    ],
)
def test_a_bound_never_looks_like_a_measurement(before, after, stopped, row, ratio):
    cells = {"q": {"master": [before] * 2, "patch": [after] * 2}}
    analysis = analyse(run(never_finished(finished(cells), *stopped)))
    assert f"q {row} [1]" in " ".join(render(analysis, "text").split())
    page = MarkdownIt("js-default").render(render(analysis, "markdown"))
    assert row in " ".join(html.unescape(re.sub("<.*?>", "", page)).split())
    (fields,) = csv.DictReader(io.StringIO(render(analysis, "csv")))
    assert fields["ratio"][: len(ratio) or None] == ratio
    (result,) = json.loads(render(analysis, "json"))["results"]
    assert result["lower_bound"] == fields["value"].startswith(">") == ("patch" in stopped)
    assert result["baseline_lower_bound"] == ("master" in stopped)


@pytest.mark.parametrize(("before", "after"), [([], []), ([1], []), ([], [1])])
def test_the_answer_says_when_a_side_has_no_value(before, after):
    text = report({"q": {"master": before, "patch": after}})
    assert text.startswith("No step has a value on both patch and master.")


def test_an_interval_that_says_nothing_is_not_printed():
    cells = {"q": {"master": [1, 1], "patch": [0.3, 4]}}
    assert re.search(r"\+9\.5% wide +unclear", report(cells))
    (result,) = json.loads(report(cells, "json"))["results"]
    assert (result["interval"], result["value_interval"]) == (None, None)


def test_a_trend_is_printed_only_with_its_uncertainty():
    def swept(count):
        points = ((Point("w", (("n", n),)), {"q": {"18": near(n)[:count]}}) for n in (4, 5))
        records = [record for point, cells in points for record in finished(cells, point)]
        return render(analyse(run(records, ["18"])), "text")

    assert "25% +-1 higher on 18" in swept(6)
    assert "higher" not in swept(1)


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["master", "master+v4-0001-Use-hex_decode_safe-to-speed-up.patch"], ["master", "v4-0001"]),
        (
            ["17+v2-0001-Add-a-thing.patch", "18+v2-0001-Add-a-thing.patch"],
            ["17+v2-0001", "18+v2-0001"],
        ),
        (["HEAD", "."], ["HEAD", "worktree"]),
        (["18", "18,work_mem=1GB"], ["18", "18,work_mem=1GB"]),
    ],
)
def test_builds_get_short_headings_but_keep_their_names_in_json(names, shown):
    notes = (Note("The plan differs.", "q", build=names[1]),)
    analysis = analyse(
        run(finished({"q": dict(zip(names, SIDES.values(), strict=True))}, notes=notes), names)
    )
    text = render(analysis, "text")
    assert text.startswith(f'"q" is 50% slower on {shown[1]} than on {shown[0]}.')
    assert f"] {shown[1]}: The plan differs." in text
    assert [each["name"] for each in json.loads(render(analysis, "json"))["builds"]] == names


def test_no_word_of_a_command_or_a_label_is_cut():
    path = "someone/" + "a-long-directory/" * 5 + "test.sql"
    query = "SELECT region, count(*) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1"
    cells = {f"{query} [enable_hashagg={value}]": SIDES for value in ("on", "off")}
    text = render(analyse(run(finished(cells), command=f"pgweigh run {path} -b a")), "text")
    command = text[text.index("pgweigh run") :]
    assert shlex.split(command.replace("\\\n", "")) == ["pgweigh", "run", path, "-b", "a"]
    assert all(line.endswith(("/\\", " \\")) for line in command.splitlines()[:-1])
    assert max(map(len, text.splitlines())) <= 72
    labels = [line for line in text.splitlines() if line.startswith("SELECT")]
    assert [label.split()[-1] for label in labels] == [
        "[enable_hashagg=on]",
        "[enable_hashagg=off]",
    ]
    assert {word for label in labels for word in label.split()[:-1]} <= {*query.split(), "..."}


def test_pgbench_has_one_table_with_only_the_percentiles_that_changed():
    level = {"master": [1] * 6, "patch": [1] * 6}
    cells = {("select-only", metric): level for metric in ("tps", "latency", "latency_p50")}
    lines = report(cells | {("select-only", "latency_p99"): SIDES}).split("\n\n")[1].splitlines()
    assert [line.split("  ")[0] for line in lines] == [
        "select-only",
        "tps",
        "latency",
        "latency p99",
    ]


def test_a_large_query_set_shows_its_regressions_and_names_the_rest():
    level = {"master": [1] * 6, "patch": near(1)}
    cells = {f"{n}a": SIDES if n == 90 else level for n in range(113)}
    outline, *rest = finished(cells)
    text = render(analyse(run([replace(outline, query_set=True), *rest])), "text")
    table = text.split("\n\n")[1].splitlines()
    assert [line.split()[0] for line in table[1:3]] == ["90a", "Of"]
    assert "1 slower and 112 same. Geometric mean: +0.4%" in " ".join(table)
    assert len(table) < 20 and "112a" in text
