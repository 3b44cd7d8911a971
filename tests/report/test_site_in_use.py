"""The site of a queue or a history, in a real browser."""

import re
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from made_up_series import Site, commit, page_of, review, track
from playwright.sync_api import expect

from pgweigh.analysis import ProblemFound
from pgweigh.analysis.values import Since

MARKUP = "</script><img src=x> <!-- {{ 7 * 7 }} &amp; \"'"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("served") / "a prefix")
    special = {
        3: site.entry(3, ("avg", 3), fixed_by={"avg": commit(9)}),
        4: site.entry(4, status="failed", run=None, detail="a.c:3: error: expected ';'"),
        5: site.entry(5, ("sort", 1.04), includes=(commit(4),), subject="Long" * 40),
        7: site.entry(7, ("join", 1.3), first_look=True, author="Álvaro"),
        9: site.entry(9, ("avg", 0.33)),
    }
    plain = {"status": "no code", "run": None}
    entries = [special.get(number) or site.entry(number, **plain) for number in range(1, 61)]
    tracks = [track("avg", (3, 30), (9, 0.04)), *(track(f"t{n}", (7, 1.3)) for n in range(40))]
    creeps = (site.creep("count", range(11, 21)),)
    site.write(site.history(entries, tracks=tuple(tracks), creeps=creeps, waiting=(commit(61),)))
    return site


@pytest.fixture
def visit(request):
    """A console message fails, and so does a request for anything but the site's assets."""
    page, complaints = request.getfixturevalue(getattr(request, "param", "tab"))
    complaints.clear()

    def open_page(site, name="index.html"):
        page.goto((site.directory / name).as_uri())
        return page

    yield open_page
    assert [text for text in complaints if not re.fullmatch(r"file:\S+/assets/\S+", text)] == []


def test_the_first_screen_ranks_open_regressions_and_creeps_before_fixed_ones(history, visit):
    page = visit(history)
    rows = page.locator("#regressions li")
    assert rows.locator(".size b").all_inner_texts() == ["+30.0%", "+5.1%", "+4.0%", "3.0x"]
    expect(rows.last).to_be_in_viewport()
    expect(rows.first).to_contain_text(f"first look {commit(7)[:10]} Change number 7 Álvaro")
    expect(rows.nth(2)).to_contain_text(f"Or {commit(4)[:10]}, which did not build")
    expect(rows.last).to_contain_text(f"fixed by {commit(9)[:10]} Change number 9")
    counts = page.locator("nav a").all_inner_texts()[:3]
    assert counts == ["3 open regressions, 1 fixed", "1 gain", "1 failed"]
    expect(page.locator("#waiting")).to_contain_text("1 commit has had no review yet")
    expect(page.locator("#failures")).to_contain_text("expected ';'")
    rows.first.get_by_text("Reply").click()
    expect(page.locator("body")).to_contain_text('"join" is 30% slower')


def test_a_long_list_is_unfolded_and_searched_by_keyboard(history, visit):
    page = visit(history)
    shown = page.locator("#entries li:visible")
    expect(shown).to_have_count(50)
    page.locator("#entries button").press("Enter")
    expect(shown).to_have_count(60)
    expect(page.locator(":focus")).to_have_text(commit(10)[:10])
    for words, count in (("álvaro REGRESSION", 1), (commit(2), 1), ("nobody", 0), ("", 50)):
        page.get_by_label("Search the commits").fill(words)
        expect(shown).to_have_count(count)


@pytest.mark.parametrize("visit", ["tab", "firefox_tab"], indirect=True)
def test_charts_are_drawn_when_they_come_into_view_and_lead_to_commits(history, visit):
    page = visit(history)
    first, last = page.locator("figure").first, page.locator("figure").last
    first.scroll_into_view_if_needed()
    expect(first.locator(".commits_marks > path")).to_have_count(2)
    expect(last.locator("svg")).to_have_count(0)
    first.locator(".commits_marks > path").first.click()
    expect(page.locator("h1")).to_have_text("Change number 3")
    expect(page.locator("#review")).to_contain_text("select 1;")

    visit(history).get_by_label("Search the cases").fill("t39")
    expect(last.locator(".commits_marks > path")).to_have_count(1)
    page.get_by_label("Search the cases").fill("")
    for key in ("Home", "ArrowRight", "Enter"):
        first.locator(".chart").press(key)
    expect(page.locator("main")).to_contain_text(f"Fixes a regression of {commit(3)[:10]}")


@pytest.mark.parametrize("visit", ["phone_tab"], indirect=True)
def test_on_a_phone_nothing_overflows_and_a_tap_names_a_commit(history, visit):
    for name in (page_of(5), "entries/creep-11.html", "index.html"):
        page = visit(history, name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    figure = page.locator("figure").first
    figure.scroll_into_view_if_needed()
    figure.locator(".commits_marks > path").first.tap()
    expect(figure.locator(".reading")).to_have_text(f"30.0x at {commit(3)[:10]} Change number 3")


def test_printing_draws_the_charts_that_were_never_in_view(history, visit):
    page = visit(history)
    page.pdf()
    expect(page.locator("figure svg")).to_have_count(6)


def test_it_works_under_a_prefix_and_lists_everything_without_scripts(history, browser):
    handler = partial(SimpleHTTPRequestHandler, directory=history.directory.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for scripts, rows in ((True, 50), (False, 60)):
            with browser.new_page(java_script_enabled=scripts, color_scheme="dark") as page:
                page.goto(f"http://127.0.0.1:{server.server_port}/a prefix/")
                expect(page.locator("#entries li:visible")).to_have_count(rows)
                expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 28)")
                page.locator("figure").first.scroll_into_view_if_needed()
                expect(page.locator("figure").first.locator("svg")).to_have_count(int(scripts))
        server.shutdown()


def test_a_queue_tells_what_does_not_apply_crashes_or_has_changed_since(tmp_path, visit):
    site = Site(tmp_path)
    crash = ProblemFound("joins", "hash join", "patch", "crash", "signal 11", None)
    entries = [
        site.entry(1, name="cf/1", status="does not apply", run=None, detail="hunk 2 fails"),
        site.entry(2, ("b", 1.2), name="cf/2", since=Since(("a",), ("b",), ())),
        site.entry(3, name="cf/3", status="regression", problems=(crash,)),
    ]
    site.write(site.queue(entries))
    page = visit(site)
    reasons = page.locator("#failures pre").all_inner_texts()
    assert reasons == ["hunk 2 fails", '"hash join" crashes.']
    expect(page.locator("#revised")).to_contain_text('Fixed: "a" Still there: "b"')
    assert not (tmp_path / "feed.xml").exists()


def test_text_stays_text(tmp_path, visit):
    site, odd = Site(tmp_path), f"{MARKUP} \u202e\x1b\udce9"
    entry = site.entry(1, analysis=review((odd[:-1], 1.5), sql=odd), subject=odd, author=odd)
    failed = replace(entry, name=odd, slug="odd", status="failed", run=None, detail=odd)
    more = {"tracks": (track(odd, (1, 1.5)),), "creeps": (site.creep(odd, [1], script=odd),)}
    site.write(site.history([entry, failed], title=odd, notes=(odd,), waiting=(odd,), **more))
    for name, places in (
        (page_of(1), ["h1", ".credit", "#answer", "#scripts pre"]),
        ("entries/odd.html", [".name", "pre"]),
        ("entries/creep-1.html", ["h1", "pre"]),
        ("index.html", ["h1", ".alert", ".headline", "figcaption", ".reading", "#entries li"]),
    ):
        page = visit(site, name)
        expect(page.locator("img")).to_have_count(0)
        for place in places:
            expect(page.locator(place).first).to_contain_text(f"{MARKUP} \\u202e\\x1b")
