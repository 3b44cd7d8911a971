"""The HTML report: one file that works offline."""

from pgweigh.report.html.document import render_html

__all__ = ["render_html"]
