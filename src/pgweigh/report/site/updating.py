"""Writes those of the site's files that are missing or out of date.

An entry's page begins with a stamp, the digest of all that it was made from. So there is no
other state to keep, and a run that is killed loses none of the pages that it wrote.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from pgweigh.analysis import Analysis
from pgweigh.errors import PgweighError, RunFailed
from pgweigh.report.site.contents import Contents
from pgweigh.report.site.entries import CreepPage, EntryPage
from pgweigh.report.site.feed import render_feed
from pgweigh.report.site.index import render_index
from pgweigh.report.site.templates import assets, edition
from pgweigh.series.values import Series

_START = b"<!DOCTYPE html><!-- pgweigh "


def write_site(series: Series, analysis_of: Callable[[Path], Analysis]) -> None:
    """Bring the site in `series.directory` up to date. Only changed entries are analysed."""
    try:
        _update(Contents(series), analysis_of)
    except OSError as error:
        detail = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        hint = "No review is lost. Mend that, and run the same command again."
        raise RunFailed(f"cannot write the site in {series.directory}", detail, hint) from None


def _update(contents: Contents, analysis_of: Callable[[Path], Analysis]) -> None:
    """In such an order that no link leads to a file that is not there."""
    series, root = contents.series, contents.series.directory
    for folder in (root, root / "assets", root / "entries"):
        _make(folder)
    for name, content in assets(bool(series.tracks)).items():
        _replace(root / "assets" / name, content)
    pages: dict[str, EntryPage | CreepPage] = {}
    pages |= {entry.slug: EntryPage.of(entry, contents) for entry in series.entries}
    pages |= {creep.slug: CreepPage.of(creep, contents) for creep in series.creeps}
    folder = root / "entries"
    present = set(os.listdir(folder))  # noqa: PTH208
    for slug, page in pages.items():
        base = f"{folder}/{slug}"
        stamp = _stamp(page, os.listdir(base) if slug in present else ())  # noqa: PTH208
        if f"{slug}.txt" in present and _begins_with(f"{base}.html", stamp):
            continue
        analysis, is_whole = None, True
        if isinstance(page, EntryPage) and page.entry.run:
            try:
                analysis = analysis_of(page.entry.run)
            except (PgweighError, OSError):
                is_whole = False  # so the next call tries again
        texts = page.render() if isinstance(page, CreepPage) else page.render(contents, analysis)
        _attach(folder / slug, texts.attached)
        _replace(folder / f"{slug}.txt", texts.reply.encode(errors="replace"))
        stamp = _stamp(page if is_whole else None, texts.attached)
        _replace(folder / f"{slug}.html", stamp + texts.page.encode())
    _replace(root / "index.html", b"<!DOCTYPE html>\n" + render_index(contents).encode())
    if series.kind == "history":
        _replace(root / "feed.xml", render_feed(contents))
    for name in present:
        slug = name.removesuffix(".html")
        if slug != name and slug not in pages and _begins_with(f"{folder}/{name}", _START):
            _attach(folder / slug, {})
            (folder / f"{slug}.txt").unlink(missing_ok=True)
            (folder / name).unlink(missing_ok=True)


def _make(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(parents=True)
        folder.chmod(0o755)


def _attach(folder: Path, scripts: dict[str, str]) -> None:
    for name, script in scripts.items():
        _make(folder)
        _replace(folder / name, script.encode(errors="replace"))
    for file in folder.glob("*.sql"):
        if file.name not in scripts:
            file.unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()  # if it is empty


def _stamp(page: object, attached: Iterable[str]) -> bytes:
    scripts = sorted(name for name in attached if name.endswith(".sql"))
    digest = hashlib.sha256(f"{edition()} {page!a} {scripts!a}".encode()).hexdigest()[:24]
    return _START + digest.encode() + b" -->\n"


def _begins_with(path: str, start: bytes) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(len(start)) == start
    except FileNotFoundError:
        return False


def _replace(path: Path, content: bytes) -> None:
    """A file that would not change keeps its time, which spares caches and rsync."""
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == content:
            return
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".new-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            os.fchmod(descriptor, 0o644)
        Path(name).replace(path)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise
