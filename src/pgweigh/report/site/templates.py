"""The templates, and the files that all pages share."""

from __future__ import annotations

import hashlib
import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import jinja2

_OWN = Path(__file__).with_name("page")
_PACKAGE = Path(__file__).parents[2]
_REPORT = _PACKAGE / "report" / "html"
_INVISIBLE = re.compile(
    "[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
"""XML or UTF-8 forbids some, and the others would reorder the text around them."""


@cache
def edition() -> str:
    """Changes with the templates, and with the code that reads and words a review."""
    files = (
        file
        for package in ("report", "analysis", "stats")
        for file in sorted((_PACKAGE / package).rglob("*.*"))
        if file.suffix in (".py", ".jinja", ".css", ".js")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def fill(template: str, **values: object) -> str:
    return visible(_environment().get_template(f"{template}.html.jinja").render(values)) + "\n"


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def assets(with_charts: bool) -> dict[str, bytes]:
    styles = (_REPORT / "page" / "report.css", _OWN / "site.css")
    files = {
        "site.css": b"".join(style.read_bytes() for style in styles),
        "site.js": (_OWN / "site.js").read_bytes(),
    }
    if with_charts:
        files["charts.js"] = (_OWN / "charts.js").read_bytes()
        for name in ("vega", "vega-lite"):
            licence, code = (_REPORT / "vendor" / f"{name}.{end}" for end in ("LICENSE", "min.js"))
            files[f"{name}.js"] = b"/*!\n%b*/\n%b" % (licence.read_bytes(), code.read_bytes())
    return files


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_OWN),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["edition"] = edition()
    environment.filters["number"] = "{:,}".format
    environment.filters["moment"] = lambda seconds: (
        f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
    )
    return environment
