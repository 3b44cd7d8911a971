"""A history's findings as an Atom feed (RFC 4287)."""

from __future__ import annotations

import uuid
from datetime import UTC, datetime
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from pgweigh.report.site.contents import Change, Contents
from pgweigh.report.site.templates import visible

_NAMED_COMMITS = 10


def render_feed(contents: Contents) -> bytes:
    """Its links are relative, since nobody knows where it will be served."""
    changes = sorted(contents.changes, key=lambda change: -_updated(change))
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _add(
        feed,
        id=_id(f"history {contents.series.start}"),
        title=f"pgweigh: {contents.title}",
        updated=_time(_updated(changes[0]) if changes else contents.updated),
    )
    _add(SubElement(feed, "author"), name="pgweigh")
    SubElement(feed, "link", rel="self", href="feed.xml")
    SubElement(feed, "link", rel="alternate", href="index.html")
    for change in changes:
        kind = (
            "Creep" if change.is_creep else "Gain" if change.verdict == "better" else "Regression"
        )
        item = SubElement(feed, "entry")
        _add(
            item,
            id=_id(change.key),
            title=f"{'Fixed' if change.fixed_by else kind}: {change.headline}",
            updated=_time(_updated(change)),
            summary=_summary(change),
        )
        SubElement(item, "category", term=kind.lower())
        SubElement(item, "link", rel="alternate", href=f"entries/{change.slug}.html")
    ElementTree.indent(feed)
    text: bytes = ElementTree.tostring(feed, "utf-8", xml_declaration=True)
    return text + b"\n"


def _summary(change: Change) -> str:
    commits = [c.words + f" by {c.author}" * bool(c.author) for c in change.causes]
    if commits[_NAMED_COMMITS:]:
        commits[_NAMED_COMMITS:] = [f"and {len(commits) - _NAMED_COMMITS} more"]
    fix = f" Fixed by {change.fixed_by.words}." if change.fixed_by else ""
    return f"{change.metric}: {change.size}. Caused by {'; '.join(commits)}.{fix}"


def _updated(change: Change) -> float:
    """A fix always moves it on, or readers would not show the change."""
    return max(change.found + 1, change.fixed) if change.fixed_by else change.found


def _add(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = visible(text)


def _id(key: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, f"pgweigh:{key!a}").urn


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
