"""A review's page, for a reader who has nothing else."""

import shutil
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

import pgweigh
from pgweigh.api import experiment
from pgweigh.engine.keeping import keeping
from pgweigh.model import Note, RunData, Survey, Suspect
from pgweigh.results import RunDirectory
from pgweigh.study import review_study

SAMPLES = Path(__file__).parents[1] / "results"
PATCH = b"--- a/f.c\r\n+++ b/f.c\r\n@@ -1 +1 @@\r\n-a\r\n+</pre><b>\xe9\r\n"
DATA = "create table people as select 'secret-row' as name;"


def stored():
    return RunDirectory.open(SAMPLES / "format-3").read()


def with_long_lists():
    data = stored()
    doubt = [each for each in data.records if isinstance(each, Suspect)][-1]
    doubts = [
        replace(doubt, name=f"doubt {n}", case=replace(doubt.case, title=f"lookup number {n}"))
        for n in range(45)
    ]
    survey = next(each for each in data.records if isinstance(each, Survey))
    untimed = replace(survey, unexamined=tuple(f"select {n} + <b>" for n in range(50)))
    return RunData(data.manifest, (*data.records, *doubts, untimed))


@pytest.fixture
def private_review(tmp_path):
    """The sample's records, as if they had been made from these files."""
    (work := tmp_path / "client-x").mkdir()
    (work / "v3.patch").write_bytes(PATCH)
    (work / "data.sql").write_text(DATA)
    (work / "bench.sql").write_text("create role a password 'hunter2';")
    builds = ["master=18", f"patch=18+{work}/v3.patch"]
    study = review_study(builds, scripts=[work / "bench.sql"], setup=[work / "data.sql"])
    data = stored()
    manifest = replace(
        data.manifest,
        study=study.model_dump(mode="json"),
        machine=replace(data.manifest.machine, host="db7.corp"),
        command=f"pgweigh review -b {builds[0]} -b {builds[1]}",
    )
    with keeping(study) as keeper:
        written = RunDirectory.create(tmp_path / "run", keeper.completed(manifest), keeper.store)
    for record in (*data.records, Note(f"db7.corp could not read {work}/data.sql.")):
        written.append(record)
    shutil.rmtree(work)
    return pgweigh.load(written.path)


def saved(page, name, folder):
    with page.expect_download() as download:
        page.click(f"#repeat a[download='{name}']")
    download.value.save_as(file := folder / download.value.suggested_filename)
    return file


@pytest.mark.parametrize("show", ["phone_tab"], indirect=True)
def test_on_a_phone_the_answer_names_the_statement_and_each_figure_is_whole(show):
    page = show(stored())
    assert "a join, with 64 partitions" in page.inner_text("#answer")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    cells = page.locator(".finding td").evaluate_all(
        "ns => ns.map(n => n.getBoundingClientRect()).map(b => [b.right, b.height])"
    )
    assert len(cells) >= 12
    assert all(right <= 390 and height < 25 for right, height in cells)


@pytest.mark.parametrize("where", [".finding", "tr.sql"])
def test_sql_that_is_copied_from_a_review_runs_in_psql(show, server, where):
    page = show(stored())
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for fold in page.locator("tr.result summary").all():
        fold.click()
    (button := page.locator(f"{where} .copy").first).click()
    expect(button).to_have_text("Copied")
    script = page.evaluate("navigator.clipboard.readText()")
    done = subprocess.run(
        [server.build.program("psql"), "-XAtv", "ON_ERROR_STOP=1"],
        input=f"drop table if exists a;\n{script}",
        env=server.client_environment(),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "INSERT 0 2000" in done.stdout


def test_all_that_was_tried_is_listed_and_can_be_searched(show):
    page = show(with_long_lists())
    text = page.text_content("#review")
    assert all(f"lookup number {n}" in text for n in range(45))
    assert all(f"select {n} + <b>" in text for n in range(50))
    page.fill("#review .filter", "NUMBER 44")
    (shown,) = page.locator("section:has(.filter) .list li:visible").all_inner_texts()
    assert "lookup number 44" in shown


def test_the_page_alone_repeats_the_review_and_holds_nothing_private(
    show, private_review, tmp_path, monkeypatch
):
    html = private_review.report("html")
    assert html == private_review.report("html")
    page = show(private_review)
    shutil.rmtree(private_review.directory)
    (reader := tmp_path / "reader").mkdir()
    monkeypatch.chdir(reader)
    assert saved(page, "v3.patch", reader).read_bytes() == PATCH
    assert "+</pre><b>" in page.text_content("#repeat .patch")
    *command, name = page.inner_text("#repeat .script").split()
    assert command == ["pgweigh", "run"]
    with tarfile.open(saved(page, name, reader)) as archive:
        held = b"".join(archive.extractfile(each).read() for each in archive).decode("latin-1")
    for private in ("hunter2", "db7", "client-x", tmp_path.name, "secret-row"):
        assert private not in html + page.content() + held
    assert "It also needs data.sql" in page.inner_text("#repeat")
    (reader / "data.sql").write_text(DATA)
    study, is_review = experiment(name)
    assert is_review and study.builds[1].patches[0].read_bytes() == PATCH
    assert study.options.scripts[0].read_text().startswith("create role a")


def test_a_review_that_kept_no_files_still_has_a_page(show):
    page = show(pgweigh.load(SAMPLES / "format-3"))
    assert page.locator(".finding").count() == 2
    assert "does not hold the review's files" in page.inner_text("#repeat")
