"""The files of the site of a queue or a history."""

import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up_series import Site, commit, page_of, review, track

import pgweigh
from pgweigh.errors import BadInput, RunFailed
from pgweigh.report import render
from pgweigh.report.site import write_site
from pgweigh.report.site.privacy import Censor

ATOM = "{http://www.w3.org/2005/Atom}"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


def items(site):
    feed = ElementTree.parse(site.directory / "feed.xml").getroot()
    for node in (feed, *feed.findall(f"{ATOM}entry")):
        assert [len(node.findall(ATOM + tag)) for tag in ("id", "title", "updated")] == [1, 1, 1]
        assert datetime.fromisoformat(node.findtext(f"{ATOM}updated")).tzinfo
    assert feed.findtext(f"{ATOM}author/{ATOM}name")
    return {
        item.findtext(f"{ATOM}id"): [item.findtext(ATOM + tag) for tag in ("title", "updated")]
        for item in feed.findall(f"{ATOM}entry")
    }


def test_a_reply_is_the_text_report_after_what_the_review_cannot_know(site):
    changed = ("avg", 1.5)
    later = {"fixed_by": {"avg": commit(4)}, "includes": (commit(2),)}
    entries = [site.entry(1, changed), site.entry(3, changed, **later), site.entry(4)]
    site.write(site.history(entries))
    report = render(review(changed), "text")
    assert site.text(page_of(1, "txt")) == report
    fix, included, rest = site.text(page_of(3, "txt")).split("\n\n", 2)
    assert f"fixed by {commit(4)[:10]} (Change number 4)" in fix
    assert (commit(2)[:10] in included, rest) == (True, report)


@pytest.mark.parametrize(
    ("ratio", "words"),
    [(None, "No timing has"), (1.06, "which is slower"), (1.0, "which is the same within 3%")],
)
def test_the_reply_of_a_creep_has_its_growth_timing_commits_and_sql(site, ratio, words):
    results = review(("a", ratio)).results if ratio else ()
    time = next((result for result in results if result.metric == "time"), None)
    creep = site.creep("count(*)", range(1, 11), time=time)
    site.write(site.history(map(site.entry, range(1, 11)), creeps=(creep,)))
    reply = site.text("entries/creep-1.txt")
    assert max(map(len, reply.splitlines())) <= 72
    parts = ('"count(*)" takes 5.1% more instructions', words, "select count(*) from t;")
    for part in (*parts, f"+0.50% {commit(7)[:10]} (Change number 7)"):
        assert part in " ".join(reply.split())


def test_a_script_that_no_mail_can_hold_is_published_for_as_long_as_it_is_attached(site):
    sql, file = "select 'a\x01' as größe;", f"entries/{commit(1)[:12]}/regression-1.sql"
    series = site.queue([site.entry(1, analysis=review(("avg", 1.5), sql=sql))])
    site.write(series)
    assert "attached as regression-1.sql" in site.text(page_of(1, "txt"))
    assert f'href="{file.removeprefix("entries/")}"' in site.text(page_of(1))
    assert (sql in site.text(file), site.write(series)) == (True, set())
    (site.directory / file).unlink()
    assert site.write(series) == {file}
    site.write(site.queue([site.entry(1, ("avg", 1.5))]))
    assert not (site.directory / file).parent.exists()


def test_only_what_has_changed_is_read_and_written(site):
    entries = [site.entry(1, ("avg", 1.5)), site.entry(2), site.entry(3)]
    site.write(site.history(entries[:2]))
    assert (site.write(site.history(entries[:2])), site.read) == (set(), [])
    written = site.write(site.history(entries, title="a longer range"))
    assert written == {"index.html", "feed.xml", page_of(3), page_of(3, "txt")}
    assert site.read == [entries[2].run]

    entries[0] = replace(entries[0], fixed_by={"avg": commit(3)})
    written = site.write(site.history(entries))
    assert written == {"index.html", "feed.xml", page_of(1), page_of(1, "txt"), page_of(3)}
    entries[1] = site.entry(2, ("sum", 0.5))
    assert page_of(2) in site.write(site.history(entries))


@pytest.mark.parametrize("name", [page_of(1), page_of(1, "txt"), "assets/vega.js", "index.html"])
def test_a_deleted_file_comes_back(site, name):
    series = site.history([site.entry(1)], tracks=(track("avg", (1, 1.1)),))
    site.write(series)
    (site.directory / name).unlink()
    assert site.write(series) == {name}


def test_a_new_process_rewrites_pages_only_if_a_template_has_changed(site, tmp_path):
    copy = tmp_path / "copy" / "pgweigh"
    shutil.copytree(Path(pgweigh.__file__).parent, copy)
    program = "import sys, made_up_series as m; s = m.Site(sys.argv[1])\n"
    program += "s.write(s.history([s.entry(1, ('avg', 1.5))])); print(len(s.read))"
    paths = {"PYTHONPATH": f"{copy.parent}:{Path(__file__).parents[1]}"}

    def reviews_read():
        command = [sys.executable, "-c", program, site.directory]
        return int(subprocess.check_output(command, env=os.environ | paths))

    site.write(site.history([site.entry(1, ("avg", 1.5))]))
    assert reviews_read() == 0
    template = copy / "report/site/page/base.html.jinja"
    template.write_text(template.read_text().replace("</body>", "<hr></body>"))
    assert reviews_read() == 1
    assert "<hr>" in site.text(page_of(1))


def test_the_pages_of_an_entry_that_is_gone_are_removed_but_the_users_own_are_not(site):
    site.write(site.queue([site.entry(1), site.entry(2)]))
    (site.directory / "entries/mine.html").write_text("<!DOCTYPE html>")
    site.write(site.queue([site.entry(2)]))
    left = {f"entries/{path.name}" for path in (site.directory / "entries").iterdir()}
    assert left == {page_of(2), page_of(2, "txt"), "entries/mine.html"}


def test_a_review_that_cannot_be_read_keeps_its_findings_and_is_tried_again(site):
    def unreadable(path):
        raise BadInput(f"{path} is damaged")

    series = site.history([site.entry(1, ("avg", 1.5))])
    write_site(series, unreadable)
    assert '"avg" is 50% slower' in site.text(page_of(1, "txt"))
    assert site.write(series) == {page_of(1), page_of(1, "txt")}


def test_a_directory_that_cannot_be_written_is_a_clear_error(site):
    site.directory.mkdir()
    (site.directory / "entries").touch()
    with pytest.raises(RunFailed, match="cannot write the site"):
        site.write(site.queue([]))


def test_a_web_server_can_read_everything_whatever_the_umask(site):
    usual = os.umask(0o077)
    try:
        site.write(site.history([site.entry(1)]))
    finally:
        os.umask(usual)
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in site.directory.rglob("*")}
    assert modes == {(True, 0o755), (False, 0o644)}


def test_every_link_is_relative_and_leads_to_a_published_file(site):
    entries = [
        site.entry(1, status="failed", run=None, detail="it does not compile"),
        site.entry(2, ("avg", 1.5), includes=(commit(1),), fixed_by={"avg": commit(3)}),
        site.entry(3, ("avg", 0.6)),
    ]
    more = {"creeps": (site.creep("c", [2, 3, 4]),), "tracks": (track("avg", (2, 1.5)),)}
    series = site.history(entries, waiting=(commit(4),), **more)
    published = {site.directory / name for name in site.write(series)}
    linked = {
        (path.parent / target).resolve()
        for path in published
        if path.suffix in (".html", ".xml")
        for target in re.findall(r'(?:href|src)="(?!data:)([^"?#]+)', path.read_text())
    }
    assert linked == published


def test_the_feed_keeps_its_ids_and_changes_an_item_when_it_is_fixed(site):
    site.write(site.history([]))
    assert items(site) == {}
    entries = [site.entry(1, ("avg", 1.5), ("sum", 0.5)), site.entry(2, ("avg", 1.5))]
    site.write(site.history(entries, creeps=(site.creep("c", [1, 2]),)))
    before = items(site)
    kinds = sorted(title.partition(":")[0] for title, _ in before.values())
    assert kinds == ["Creep", "Gain", "Regression", "Regression"]

    entries = [replace(entries[0], fixed_by={"avg": commit(3)}), entries[1], site.entry(3)]
    site.write(site.history(entries, title="a..b", creeps=(site.creep("c", [1, 2]),)))
    after = items(site)
    (changed,) = (key for key in before | after if before[key] != after[key])
    assert after[changed][0] == 'Fixed: "avg" is 50% slower'
    assert after[changed][1] > before[changed][1]


def test_the_feed_is_well_formed_whatever_the_text(site):
    odd = "<b>&\0\x1b\ufffe\udce9]]>"
    site.write(
        site.history(
            [site.entry(1, (odd.replace("\udce9", ""), 1.5), subject=odd, author=odd)], title=odd
        )
    )
    ((title, _),) = items(site).values()
    assert "<b>&\\x00\\x1b\\ufffe]]>" in title


def test_no_local_path_host_or_password_is_published(site, tmp_path, monkeypatch):
    home, cache = tmp_path / "private home", tmp_path / "private-cache"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PGWEIGH_CACHE", str(cache))
    monkeypatch.setattr(socket, "gethostname", lambda: "private-box.example.org")
    patches = [f"{home}/private/{name}/v1.patch" for name in ("ann", "bob", "cy")]
    error = (
        f"{cache}/trees/1f/src/backend/a.c:3: error in '{patches[0]}' on private-box\n"
        f"gcc -I{cache}/include; see {site.directory}/runs/1/log, postgres://u:private@db/x"
    )
    command = f"pgweigh queue '{patches[1]}' --out {site.directory} --scheduler private:8786"
    analysis = review(("avg", 1.5), sql=f"copy t from '{home}/private/t.csv';", command=command)
    analysis = replace(analysis, notes=(f"The machine alpha lacks {cache}/perf.",))
    entries = [
        site.entry(1, name=patches[0], status="failed", run=None, detail=error),
        site.entry(2, name=patches[1], analysis=analysis, baseline=f"{home}/private/pg@master"),
    ]
    series = site.queue(entries, title=f"{home}/private/pg", notes=(error,), waiting=patches[2:])
    for name in site.write(series):
        unfolded = re.sub(r"\\?\n", "", site.text(name))
        if not name.startswith("assets"):
            assert re.findall(rf"private|alpha|{tmp_path.name}|runs/", unfolded) == [], name
    for kept in ("src/backend/a.c:3: error", ">ann/v1.patch<", ">bob/v1.patch<", ">cy/v1.patch<"):
        assert kept in site.text("index.html")


@pytest.mark.parametrize(
    "text",
    [
        "select xpath('/root/item', '<root><a/></root>'), 4 /2 /* /tmp */, '../a' from alpha;",
        "select '/usr/share/dict', x ~ '^/home/[a-z]+' from t where a.password = b.password",
        "Allow a password to expire, and fix I/O in src/backend/storage",
    ],
)
def test_sql_and_subjects_that_only_look_private_stay_as_they_are(text):
    assert Censor(["/root/pg/site"], ["alpha"]).verbatim(text) == text
