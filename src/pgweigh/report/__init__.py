"""An analysis as text, Markdown, JSON, CSV or HTML."""

from __future__ import annotations

from collections.abc import Callable

from pgweigh.analysis import Analysis
from pgweigh.errors import BadInput
from pgweigh.report.csv import render_csv
from pgweigh.report.json import render_json
from pgweigh.report.markdown import render_markdown
from pgweigh.report.naming import for_people
from pgweigh.report.review import judged_only
from pgweigh.report.text import render_text

__all__ = ["render"]


def _render_html(analysis: Analysis) -> str:
    # Only this format pays for importing Jinja.
    from pgweigh.report.html import render_html

    return render_html(analysis)


_RENDERERS: dict[str, Callable[[Analysis], str]] = {
    "text": render_text,
    "markdown": render_markdown,
    "json": render_json,
    "csv": render_csv,
    "html": _render_html,
}


def render(analysis: Analysis, format: str = "text") -> str:
    """The whole report, ending with a line end."""
    if format not in _RENDERERS:
        raise BadInput(f'unknown format "{format}"', hint=f"choose one of: {', '.join(_RENDERERS)}")
    shown = analysis if format in ("json", "csv") else for_people(judged_only(analysis))
    # A log or a plan may hold bytes of the server's own encoding.
    return _RENDERERS[format](shown).encode(errors="replace").decode()
