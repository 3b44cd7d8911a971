"""The HTML report, in a real browser."""

import math
import random
import re
from dataclasses import replace

import pytest
from made_up_runs import POINT, build, finished, near, never_finished, rounds, run
from playwright.sync_api import expect

import pgweigh
from pgweigh.analysis import analyse
from pgweigh.model import (
    CheckResult,
    Ending,
    Failure,
    Note,
    Outline,
    Point,
    Profile,
    QueryPlan,
)
from pgweigh.report import render

MARKUP = "SELECT '</script><b>' <!-- {{ 7 * 7 }} &amp; \"<img src=x>"
TRUNK = "main;ExecInsert"


def sides(before, after):
    return {"master": [before] * 6, "patch": near(after)}


def profiles(step, stacks, executions=1):
    return [
        Profile(POINT, step, name, index, executions, 0.001, own)
        for name, own in stacks.items()
        for index in range(3)
    ]


def patch_run():
    cells = {
        "halved": sides(2, 1),
        "level": sides(1, 1),
        "doubled": sides(1, 2),
        "noisy": {"master": [1] * 6, "patch": [0.8, 1.3, 0.9, 1.2, 1, 1.1]},
        ("level", "wal_bytes"): {"master": [0] * 6, "patch": [112] * 6},
    }
    shared = {f"{TRUNK};heap_insert": 1000}
    stacks = {
        "master": shared | {f"{TRUNK};stringToNode;nodeRead": 2000, f"{TRUNK};lookup": 100},
        "patch": shared | {f"{TRUNK};lookup": 500},
    }
    plans = (
        QueryPlan("level", "master", "Result"),
        QueryPlan("level", "patch", "Result"),
        QueryPlan("halved", "master", "Limit\n  ->  Sort\n        ->  Seq Scan on t"),
        QueryPlan("halved", "patch", "Limit\n  ->  Index Scan using i on t"),
    )
    outline, *rest = finished(cells, notes=(Note("The rows differ.", "doubled", level="warning"),))
    records = [
        replace(outline, plans=plans),
        *rest,
        *rounds({"halved": {"master": [9], "patch": [3]}}, first=6, disturbance="steal time 31%"),
        *profiles("halved", stacks),
        CheckResult("indent", "patch", False, "2 files would change", "indent.diff"),
    ]
    return run(records, command="pgweigh run test.sql -b master -b patch")


def swept(costs):
    points = ((Point("select", (("n", value),)), cost) for value, cost in costs.items())
    return run(r for point, c in points for r in finished({"q": sides(c, c * 0.9)}, point))


def large_run():
    """Its values are noisy, since equal ones would pack into nearly nothing."""
    noise = random.Random(0).uniform
    records = []
    for n in range(100):
        cells = {}
        for step in range(50):
            cost = noise(1, 9)
            cells[f"SELECT {step} FROM t"] = {
                name: [cost * noise(1, 1.01) for _ in range(6)] for name in ("master", "patch")
            }
        if n == 71:
            cells |= {"SELECT 33 FROM t": sides(1, 1.5), "SELECT 44 FROM t": sides(3, 1)}
        records += finished(cells, Point("many", (("n", n),)))
    return run(records)


def odd_run():
    cells = {
        "failed": {},
        "one round": {"master": [1], "patch": [2]},
        "two wild rounds": {"master": [1, 1], "patch": [0.01, 90]},
        "one side": {"master": [1] * 6},
        "huge": sides(1e-9, 1e3),
        "not UTF-8: \udce9": sides(1, 1),
        ("to zero", "wal_bytes"): {"master": [5] * 6, "patch": [0] * 6},
        ("zeros", "wal_bytes"): {"master": [0] * 6, "patch": [0] * 6},
        ("negative", "balance"): sides(-5, -9),
        ("constructor", "balance"): sides(5, 9),
    }
    points = [Point("w", (("n", n),)) for n in (0, -1.5)]
    records = [record for point in points for record in finished(cells, point)]
    return run([*records, *profiles("huge", {"master": {}, "patch": {"main": 5}})])


def centres(locator):
    script = "ns => ns.map(n => n.getBoundingClientRect()).map(b => [b.x + b.width / 2, b.y + b.height / 2])"  # noqa: E501
    return locator.evaluate_all(script)


def frame(page, name):
    return page.locator(".flame .frame").filter(has_text=name).locator("rect")


def width_of(page, name):
    """Frames get their width in a transition, which D3 keeps on the node until it ends."""
    page.wait_for_function("[...document.querySelectorAll('.flame *')].every(n => !n.__transition)")
    return float(frame(page, name).get_attribute("width"))


def test_the_forest_plot_puts_each_change_beside_its_row_on_a_log_scale(show):
    page = show(patch_run())
    assert page.locator("section:visible").first.get_attribute("id") == "results"
    page.select_option("#results select", label="In the run's order")
    marks = centres(page.locator("#results .mark"))
    lines = centres(page.locator("tr.result"))
    assert [y for _, y in marks] == pytest.approx([y for _, y in lines[:4]], abs=2)
    halved, level, doubled, _ = (x for x, _ in marks)
    assert level - halved == pytest.approx(doubled - level, abs=1)
    assert doubled - level > 50
    band = page.locator("#results .band").first.bounding_box()
    assert band["x"] + band["width"] / 2 == pytest.approx(level, abs=1)
    assert band["width"] == pytest.approx(2 * math.log2(1.02) * (doubled - level), abs=0.5)
    noisy = analyse(patch_run()).results[3].interval
    bar = page.locator("#results .interval").nth(3)
    span = math.log2(noisy[1] / noisy[0]) * (doubled - level)
    assert bar.evaluate("n => n.getBBox().width") == pytest.approx(span, abs=1)
    assert page.locator("#results .arrow").all_text_contents() == ["→"]


def test_verdicts_differ_in_word_and_shape_and_follow_the_colour_scheme(show):
    page = show(patch_run())
    words = page.locator("tr.result td:last-child > :first-child").all_text_contents()
    assert words == ["worse", "slower", "faster", "same", "unclear"]
    marks = page.locator("#results .mark")
    looks = marks.evaluate_all(
        "ns => ns.map(n => n.getAttribute('d') + (n.getAttribute('fill') == 'var(--paper)'))"
    )
    assert len(set(looks)) == 4
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        inks = marks.evaluate_all("ns => ns.map(n => getComputedStyle(n).stroke)")
        assert (luminance(paper) < 0.1) == (scheme == "dark")
        for ink in inks:
            darker, lighter = sorted(map(luminance, (paper, ink)))
            assert (lighter + 0.05) / (darker + 0.05) > 4.5


def luminance(colour):
    channels = (((int(n) / 255 + 0.055) / 1.055) ** 2.4 for n in re.findall(r"\d+", colour))
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), channels, strict=True))


def test_rounds_plans_warnings_checks_and_the_command_are_shown(show):
    page = show(patch_run())
    halved = page.locator("#rounds figure").first
    assert halved.locator(".points_marks path").count() == 14
    assert halved.locator(".points_marks path[fill='var(--paper)']").count() == 2
    assert page.locator("#rounds .disturbed_marks path").count() == 1
    halved.locator(".disturbed_marks path").hover(position={"x": 2, "y": 2})
    assert page.inner_text("#tooltip") == "Round 7\nDisturbed: steal time 31%"

    differing, same = page.locator("#plans figure").all()
    (left, top), (right, other_top) = centres(differing.locator(".plans > div"))
    assert left < right and top == other_top
    marked = [line.strip(" ->") for line in differing.locator(".differs").all_text_contents()]
    assert marked == ["Sort", "Seq Scan on t", "Index Scan using i on t"]
    assert same.locator("pre").all_text_contents() == ["Result"]

    assert "The rows differ." in page.inner_text("#alerts")
    assert "indent on patch" in page.inner_text("#alerts")
    assert "2 files would change" in page.inner_text("#checks")
    assert "pgweigh run test.sql -b master -b patch" in page.inner_text("#setup")
    assert "Example CPU" in page.inner_text("#setup")


def test_the_flame_graph_compares_times_and_can_be_zoomed_and_searched(show):
    page = show(patch_run())
    whole = width_of(page, "main")
    assert width_of(page, "▼ stringToNode") == pytest.approx(whole * 2000 / 3500)
    assert frame(page, "▲ lookup").get_attribute("fill") == "url(#hatch)"
    # Its share doubles, but its time does not change.
    assert frame(page, "heap_insert").get_attribute("fill") == "var(--frame)"
    unchanged = width_of(page, "heap_insert")

    frame(page, "heap_insert").click()
    assert width_of(page, "heap_insert") == pytest.approx(whole)
    assert frame(page, "stringToNode").count() == 0
    page.click("text=Reset zoom")
    assert width_of(page, "heap_insert") == pytest.approx(unchanged)

    page.fill("#profiles .search", "NODE")
    assert page.locator(".flame rect[fill='var(--found)']").count() == 2
    assert (
        page.inner_text("#profiles .tools output") == "2 frames; with callees master: 2 s, patch: 0"
    )
    page.fill("#profiles .search", "(")
    assert page.inner_text("#profiles .tools output") == "No frame matches."

    page.select_option("#profiles select", label="Widths: patch")
    assert width_of(page, "heap_insert") == pytest.approx(unchanged)
    assert width_of(page, "main") == pytest.approx(whole * 1500 / 3500)


def test_the_patched_function_stands_out_though_its_time_is_the_same(show):
    name = "master+v3-0001-Add-a-cache.patch"
    stacks = {f"{TRUNK};heap_insert": 900, f"{TRUNK};lookup": 300}
    changed = {name: ("inlined", "lookup")}
    records = profiles("q", {"master": stacks, name: stacks})
    page = show(run(records, ["master", name], changed_functions=changed))
    fills = [frame(page, name).get_attribute("fill") for name in ("◆ lookup", "heap_insert")]
    assert fills == ["var(--frame-patched)", "var(--frame)"]
    page.click(".patched >> text=lookup")
    assert page.inner_text("#profiles .tools output").startswith("1 frame;")
    assert page.text_content("#profiles details code") == "inlined"


def test_a_machine_that_drifts_colours_no_frame(show):
    stacks = {f"{TRUNK};f{n}": 3000 for n in range(5)}
    page = show(run(profiles("q", {"master": stacks, "patch": dict.fromkeys(stacks, 4000)})))
    assert page.locator(".flame rect[fill='var(--frame)']").count() == 8
    assert page.locator(".flame rect").count() == 8


@pytest.mark.parametrize(
    ("costs", "title"),
    [
        ({2: 0.002, 64: 0.064, 2048: 2.048}, "n (log scale)"),
        ({1: 1, 51: 2, 101: 3}, "n"),
        ({0: 1, 10: 2, 100: 3, 1000: 4}, "n (not to scale)"),
        ({"off": 1, "local": 2, "on": 3}, "n"),
    ],
)
def test_a_sweep_has_the_axes_on_which_its_points_are_evenly_spread(show, costs, title):
    chart = show(swept(costs)).locator("#sweeps figure")
    (x1, y1), (x2, y2), (x3, y3) = centres(chart.locator(".points_marks path"))[:3]
    assert x2 - x1 == pytest.approx(x3 - x2, abs=1) and x2 - x1 > 100
    assert y1 - y2 == pytest.approx(y2 - y3, abs=1) and y1 - y2 > 20
    assert chart.locator(".role-axis-title").text_content() == title
    labels = chart.locator(".role-axis-label text").all_text_contents()
    assert labels[: len(costs)] == [str(value) for value in costs]
    assert chart.locator(".intervals_marks line").count() == 2 * len(costs)


def test_markup_stays_text_everywhere(show):
    name = f"patch {MARKUP}"
    function = MARKUP.replace(";", "")
    cells = {MARKUP: {"master": [2] * 6, name: near(1)}}
    plans = (QueryPlan(MARKUP, "master", MARKUP), QueryPlan(MARKUP, name, f"Sort\n{MARKUP}"))
    records = [Note(MARKUP), Note(MARKUP + ".", level="warning")]
    for value in (MARKUP, "__proto__"):
        point = Point(MARKUP, ((MARKUP, value),))
        records += finished(cells, point)
        records += rounds({MARKUP: {"master": [3], name: [3]}}, point, first=6, disturbance=MARKUP)
        records.append(Outline(point, (MARKUP,), (Note(MARKUP + "!", MARKUP),), plans))
    records += profiles(MARKUP, {"master": {f"main;{function}": 900}, name: {"main;g": 300}})
    records.append(CheckResult(MARKUP, name, False, MARKUP, MARKUP))
    records.append(Ending(Point("other"), "failed", Failure(MARKUP, MARKUP, MARKUP)))
    page = show(run(records, ["master", build(name)], title=MARKUP, command=MARKUP))

    assert page.title() == f"{MARKUP} - pgweigh"
    for part in ("alerts", "results", "sweeps", "rounds", "profiles", "plans", "checks", "setup"):
        assert MARKUP in page.inner_text(f"#{part}")
    assert page.text_content("#sweeps .role-axis-label text").startswith("SELECT '</script><b>'")
    for marks in ("#results .mark", "#sweeps .points_marks path", "#rounds .points_marks path"):
        page.locator(marks).last.hover()
        assert MARKUP in page.inner_text("#tooltip")
        assert page.locator("b, img").count() == 0
    frame(page, function).hover()
    assert page.inner_text("#tooltip").startswith(function)
    assert page.locator("b, img").count() == 0


def test_five_thousand_cells_fit_a_mail_and_open_with_the_regressions(show, tmp_path):
    page = show(large_run())
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    steps = page.locator("tr.result .step")
    assert steps.all_text_contents()[:2] == ["SELECT 33 FROM t", "SELECT 44 FROM t"]
    assert steps.count() == 40
    assert page.locator("svg.marks").count() == 6 + 6
    page.click("#results >> text=Next")
    assert page.inner_text("#results .pager").startswith("41 to 80 of 5000")
    page.click("#results >> text=1 slower")
    assert steps.all_text_contents() == ["SELECT 33 FROM t"]
    page.click("#results >> text=1 slower")
    page.fill("#results .filter", "n=98 49")
    assert steps.all_text_contents() == ["SELECT 49 FROM t"]
    steps.click()
    assert "SELECT 49 FROM t\nmany, n=98" in page.inner_text("#rounds .chosen figcaption")


def test_missing_zero_negative_and_wild_values_are_drawn_without_complaint(show):
    page = show(odd_run())
    assert page.locator("tr.result").count() == 20
    assert "not UTF-8: ?" in page.inner_text("#results")
    assert "A side has no samples." in page.inner_text("#profiles")
    for part in ("sweeps", "rounds"):
        while (following := page.locator(f"#{part} .pager >> text=Next")).is_enabled():
            assert "NaN" not in page.inner_html(f"#{part}")
            following.click()
    assert not re.search("NaN|undefined|Infinity", page.inner_html("main"))


def test_a_build_that_never_finished_shows_bounds_and_an_arrow(show):
    page = show(run(never_finished(finished({"q": {"master": [0.16], "patch": [6.5]}}), "patch")))
    expect(page.locator("tr.result")).to_contain_text("160 ms>6.50 s>40x→slower")


def test_a_build_measured_alone_has_values_but_no_verdicts(show):
    records = [*finished({"q": {"18": near(0.3)}}), *profiles("q", {"18": {"main;f": 300}})]
    page = show(run(records, ["18"]))
    assert page.inner_text("tr.result").split() == ["q", "CPU", "time", "300", "ms", "+-0.3%"]
    assert page.locator("#results svg").count() == 0
    assert page.locator("#rounds .points_marks path").count() == 6
    assert page.locator(".flame rect[fill='var(--frame)']").count() == 3


def test_a_real_run_is_drawn(tab, weigh):
    page, complaints = tab
    complaints.clear()
    page.goto("about:blank")
    page.set_content(weigh("SELECT '</script><b>';", rounds=2).report("html"))
    page.wait_for_selector("body[data-drawn]")
    assert page.inner_text("tr.result .step") == "SELECT '</script><b>'"
    assert page.locator("#rounds .points_marks path").count() == 4
    assert page.inner_text("#plans pre") == "Result"
    assert complaints == []


def test_a_query_that_failed_on_one_build_says_so_and_comes_first(show, short_rounds, tmp_path):
    (queries := tmp_path / "queries").mkdir()
    (queries / "a.sql").write_text("select 1;")
    (queries / "b.sql").write_text("select 1 / current_setting('my.n')::int;")
    builds, options = ["old=18,my.n=1", "new=18,my.n=0"], pgweigh.Options(rounds=1)
    page = show(pgweigh.run(queries, builds=builds, options=options, out=tmp_path / "run"))
    assert page.locator("tr.result .outcome").first.inner_text().startswith("failed on new")
    assert page.locator("#results .tools button").first.inner_text() == "1 failed on new"
    assert "division by zero" in page.inner_text("#results")


def test_without_scripts_the_text_report_is_shown(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(render(analyse(patch_run()), "html"))
    assert render(analyse(patch_run()), "text").strip() in page.inner_text("#plain")
    assert not page.is_visible("#results")
    page.close()


def test_a_report_holds_only_the_libraries_it_uses_and_is_the_same_each_time(show):
    checked = run([CheckResult("regress", "patch", True, "231 of 231")])
    runs = (checked, swept({1: 1, 2: 2}), patch_run())
    checks, charts, flames = (render(analyse(data), "html") for data in runs)
    assert len(checks) < 25_000 and "<script" not in checks
    assert len(charts) + 25_000 < len(flames) < 500_000
    assert flames == render(analyse(patch_run()), "html")
    assert "231 of 231" in show(checked, drawn=False).inner_text("#checks")
