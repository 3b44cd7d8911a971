"""An analysis as text, Markdown, JSON, CSV or HTML."""

from __future__ import annotations

from collections.abc import Callable

from pgweigh.analysis import Analysis
from pgweigh.engine.packing import Enclosure
from pgweigh.errors import BadInput
from pgweigh.report.csv import render_csv
from pgweigh.report.json import render_json
from pgweigh.report.markdown import render_markdown
from pgweigh.report.naming import for_people
from pgweigh.report.review import judged_only
from pgweigh.report.text import render_text

__all__ = ["render"]


_RENDERERS: dict[str, Callable[[Analysis], str]] = {
    "text": render_text,
    "markdown": render_markdown,
    "json": render_json,
    "csv": render_csv,
}
_FORMATS = (*_RENDERERS, "html")


def render(analysis: Analysis, format: str = "text", enclosure: Enclosure | None = None) -> str:
    """The whole report, ending with a line end. Only a page can hold an `enclosure`."""
    if format not in _FORMATS:
        raise BadInput(f'unknown format "{format}"', hint=f"choose one of: {', '.join(_FORMATS)}")
    shown = analysis if format in ("json", "csv") else for_people(judged_only(analysis))
    if format == "html":
        # Only this format pays for importing Jinja.
        from pgweigh.report.html import render_html

        text = render_html(shown, enclosure)
    else:
        text = _RENDERERS[format](shown)
    # A log or a plan may hold bytes of the server's own encoding.
    return text.encode(errors="replace").decode()
