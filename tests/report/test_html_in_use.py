"""What a reader does with the HTML report: with a mouse, a keyboard or a finger."""

from dataclasses import replace

import pytest
from made_up_runs import finished, near, rounds, run
from playwright.sync_api import expect

from pgweigh.model import Point, Profile, QueryPlan

in_both = pytest.mark.parametrize("show", ["tab", "firefox_tab"], indirect=True)
on_a_phone = pytest.mark.parametrize("show", ["phone_tab"], indirect=True)
NAMES = ["16", "17", "18"]


def releases():
    """Three builds, a sweep and two metrics. Its regressions come last in the run."""
    records = []
    for n in (10, 100, 1000, 10000):
        point, last = Point("w", (("n", n),)), n == 10000
        cells = {f"q{k}": {"16": near(n), "17": near(n), "18": near(n / (1 + k))} for k in range(4)}
        for k in range(2):
            cells[f"q{k}", "wal_bytes"] = {"16": [8] * 6, "17": [8] * 6, "18": [8 + last] * 6}
        records += finished(cells, point)
    busy = {"q0": {name: [n] for name in NAMES}}
    records += [r for at in range(6, 18) for r in rounds(busy, point, first=at, disturbance="busy")]
    records += rounds(busy, Point("w", (("n", 10),)), first=6, disturbance="busy")
    stacks = {"main;scan;heapgetpage": 900, "main;sort;qsort": 600}
    records += [Profile(point, "q0", name, 0, 1, 0.001, stacks) for name in NAMES[:2]]
    return run(records, NAMES)


def column(page, name):
    return page.locator(f"tr.result .{name}").all_inner_texts()


def is_on_screen(locator):
    script = "n => (b => b.width > 0 && b.left >= 0 && b.top >= 0 && b.right <= innerWidth && b.bottom <= innerHeight)(n.getBoundingClientRect())"  # noqa: E501
    return locator.evaluate(script)


def frames(page):
    page.wait_for_function("[...document.querySelectorAll('.flame *')].every(n => !n.__transition)")
    return set(page.locator(".flame").first.locator(".frame div").all_text_contents())


@in_both
def test_the_first_screen_has_the_answer_and_the_regressions(show):
    page = show(releases())
    assert "more WAL, the largest of 2 changes" in page.inner_text("#answer")
    assert column(page, "outcome")[:3] == ["worse", "worse", "faster"]
    assert (column(page, "build")[0], column(page, "metric")[0]) == ("18", "WAL bytes")
    assert is_on_screen(page.locator("tr.result").nth(1))
    assert page.locator("#results button").first.inner_text() == "2 worse (WAL bytes)"


@in_both
def test_filters_combine_and_the_counts_follow(show):
    page = show(releases())
    page.click("#results button >> text=faster")
    page.click("#results button >> text=worse")
    assert sorted(set(column(page, "outcome"))) == ["faster", "worse"]
    page.fill("#results .filter", "n=1000")
    assert column(page, "outcome") == ["faster"] * 3
    counts = page.locator("#results .tools button").all_inner_texts()
    assert counts[:3] == ["0 worse", "3 faster", "9 same"]


@in_both
def test_a_sweeps_tooltip_has_all_builds_in_one_unit(show):
    page = show(releases())
    page.locator("#sweeps .points_marks").first.locator("path").last.hover(force=True)
    variable, *builds = page.inner_text("#tooltip").splitlines()
    assert variable == "n=10000"
    assert [(line.split()[0], line.split()[2]) for line in builds] == [
        (f"{n}:", "s,") for n in NAMES
    ]


@in_both
def test_the_keyboard_reads_charts_turns_pages_and_zooms(show):
    page = show(releases())
    page.locator("#sweeps .chart").first.focus()
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    assert page.inner_text("#tooltip").startswith("n=10000")
    page.locator("#results .pager >> text=Next").focus()
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.textContent") == "Previous"
    page.locator(".flame").first.focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert len(frames(page) & {"scan", "sort"}) == 1


@in_both
def test_back_returns_to_the_row(show):
    page = show(releases())
    link = page.locator("tr.result a").nth(30)
    link.click()
    assert not is_on_screen(link)
    page.evaluate("history.back()")
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()


def test_the_notes_list_every_disturbed_round_and_its_fate(show):
    notes = show(releases()).locator("#notes li").all_inner_texts()
    listed = [text.partition(":")[0] for text in notes if text.startswith("Disturbed")]
    assert listed == ["Disturbed, not counted"] + ["Disturbed, counted"] * 12


@in_both
def test_a_zoom_outlasts_a_resize_and_gives_way_to_a_search(show):
    page = show(releases())
    page.locator(".flame .frame").filter(has_text="scan").first.locator("rect").click()
    drawn = page.locator(".flame svg").first.element_handle()
    page.set_viewport_size({"width": 1000, "height": 800})
    page.wait_for_function("node => !node.isConnected", arg=drawn)
    assert frames(page) & {"scan", "sort"} == {"scan"}
    page.locator("#profiles .search").first.fill("qsort")
    assert "qsort" in frames(page)
    page.set_viewport_size({"width": 1280, "height": 800})


@on_a_phone
def test_a_phone_shows_statement_change_and_verdict_together_and_takes_taps(show):
    page = show(releases())
    row = page.locator("tr.result").first
    row.scroll_into_view_if_needed()
    assert all(is_on_screen(row.locator(part)) for part in (".step", ".change", ".outcome"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert "q0" in page.inner_text("#answer")
    page.locator("#sweeps .chart").first.tap(position={"x": 340, "y": 100})
    expect(page.locator("#tooltip:visible")).to_contain_text("n=10000")
    page.evaluate("scrollBy(0, 30)")
    expect(page.locator("#tooltip")).to_be_hidden()
    page.locator(".flame .frame").filter(has_text="sort").first.locator("rect").tap()
    assert frames(page) & {"scan", "sort"} == {"sort"}


def test_pointing_anywhere_in_a_sweep_shows_the_nearest_point_until_the_page_scrolls(show):
    page = show(releases())
    chart, tooltip = page.locator("#sweeps .chart").first, page.locator("#tooltip")
    chart.hover(position={"x": 90, "y": 20})
    assert tooltip.is_visible() and tooltip.inner_text().startswith("n=10\n")
    page.mouse.wheel(0, 40)
    expect(tooltip).to_be_hidden()


def test_the_filter_finds_any_word_that_an_item_shows(show):
    data = releases()
    plans = [QueryPlan(f"q{k}", "16", "Sort" if k else "Seq Scan on t") for k in range(4)]
    records = [replace(r, plans=tuple(plans)) if hasattr(r, "plans") else r for r in data.records]
    page = show(replace(data, records=tuple(records)))
    first = page.locator("tr.result").first.inner_text()
    page.fill("#results .filter", " ".join(first.split()))
    assert page.locator("tr.result").all_inner_texts() == [first]
    page.fill("#results .filter", "Faster")
    assert column(page, "outcome") == ["faster"] * 12
    assert page.inner_text("#results .pager") == "36 filtered out"
    page.fill("#plans .filter", "seq scan")
    assert page.locator("#plans .step").all_inner_texts() == ["q0"] * 4
    caption = page.locator("#rounds figcaption").first.inner_text()
    page.fill("#rounds .filter", " ".join(caption.split()))
    assert page.locator("#rounds figcaption").all_inner_texts() == [caption]


def test_the_focus_follows_a_link_and_outlasts_a_reset_and_a_resize(show):
    page = show(releases())
    page.locator("tr.result a").first.press("Enter")
    page.keyboard.press("Tab")
    chart = page.locator("#rounds .chosen .chart")
    expect(chart).to_be_focused()
    expect(page.locator("#tooltip:visible")).to_contain_text("Round 1")
    flame = page.locator(".flame").first
    for key in ("ArrowDown", "Enter", "Shift+Tab", "Enter"):
        (flame if key == "ArrowDown" else page.keyboard).press(key)
    expect(flame).to_be_focused()
    drawn = flame.element_handle()
    page.set_viewport_size({"width": 1000, "height": 800})
    page.wait_for_function("node => !node.isConnected", arg=drawn)
    expect(flame).to_be_focused()
    page.set_viewport_size({"width": 1280, "height": 800})


def test_a_print_has_every_page_and_fold_within_the_paper_and_then_the_page_returns(show):
    page = show(releases())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    try:
        page.add_style_tag(content="body { width: 700px }")
        parts = ("tr.result", "#rounds svg.marks", "details:not([open])")
        assert [page.locator(part).count() for part in parts] == [48, 24, 0]
        edge = page.evaluate("document.body.getBoundingClientRect().right")
        boxes = "ns => ns.map(n => n.getBoundingClientRect().right)"
        assert (
            max(page.locator("table, pre, .chart svg, .flame svg").evaluate_all(boxes)) <= edge + 1
        )
    finally:
        page.emulate_media(media="null")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert [page.locator(part).count() for part in parts[:2]] == [40, 6]
