"""Fills the page in, and packs its data and libraries into it."""

from __future__ import annotations

import base64
import gzip
import json
from collections import Counter
from functools import cache
from importlib.resources import files

import jinja2

from pgweigh.analysis import Analysis
from pgweigh.engine.packing import Enclosure
from pgweigh.report import prose
from pgweigh.report.answer import answer
from pgweigh.report.html.charts import round_charts, sweep_charts
from pgweigh.report.html.flames import flame_graph
from pgweigh.report.html.plans import plan_comparisons
from pgweigh.report.html.review import attachments, sections
from pgweigh.report.html.rows import result_rows
from pgweigh.report.review import review_blocks
from pgweigh.report.table import Footnotes
from pgweigh.report.text import render_text

_CHART_LIBRARIES = ("vega", "vega-lite")
_FLAME_LIBRARIES = ("d3-selection", "d3-flame-graph")
_LINES_WITHOUT_SCRIPTS = 300


def render_html(analysis: Analysis, enclosure: Enclosure | None = None) -> str:
    notes = list(dict.fromkeys(text for result in analysis.results for text in result.notes))
    concerned = Counter(text for result in analysis.results for text in result.warnings)
    parts = {
        "results": result_rows(analysis, notes),
        "sweeps": sweep_charts(analysis),
        "rounds": round_charts(analysis),
        "profiles": [flame_graph(analysis, profile) for profile in analysis.profiles],
        "plans": plan_comparisons(analysis),
    }
    data = {
        "builds": [build.name for build in analysis.builds],
        "notes": [{"text": text, "warning": text in concerned} for text in notes],
        **parts,
    }
    libraries = _CHART_LIBRARIES * bool(parts["rounds"])
    libraries += _FLAME_LIBRARIES * bool(parts["profiles"])
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    footnotes = Footnotes(analysis)
    page = environment.get_template("report.html.jinja").render(
        analysis=analysis,
        review=sections(review_blocks(analysis, footnotes, whole=True) if analysis.review else ()),
        footnotes=footnotes,
        names=[build.name for build in analysis.builds],
        prose=prose,
        answer=answer(analysis),
        enclosure=enclosure,
        files=list(attachments(enclosure)) if enclosure else [],
        commits=_commits_needed(analysis),
        scripted=bool(analysis.review) or any(parts.values()),
        parts=[name for name, items in parts.items() if items],
        concerned=concerned,
        plain_text=_plain_text(analysis),
        read=_read,
        libraries=libraries,
        packed_libraries=_packed_libraries(libraries),
        packed_data=_packed(
            json.dumps(_by_column(data), ensure_ascii=False, separators=(",", ":"))
        ),
    )
    return page + "\n"


def _commits_needed(analysis: Analysis) -> list[str]:
    sources = (build["source"] for build in analysis.manifest.kept_builds)
    return list(
        dict.fromkeys((each["ref"] or "HEAD")[:11] for each in sources if each["kind"] == "git")
    )


def _plain_text(analysis: Analysis) -> str:
    """For the viewers of mail programs and archives, which run no scripts."""
    lines = render_text(analysis).splitlines()
    if (more := len(lines) - _LINES_WITHOUT_SCRIPTS) > 0:
        lines[_LINES_WITHOUT_SCRIPTS:] = [f"... and {more} more lines"]
    return "\n".join(lines)


def _by_column(value: object) -> object:
    """Lists of objects pack far smaller as a list for each key. start.js turns them back."""
    if isinstance(value, dict):
        return {key: _by_column(item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return {"byColumn": {key: [_by_column(item[key]) for item in value] for key in value[0]}}
    return value


def _read(path: str) -> str:
    return files(__package__).joinpath(path).read_text(encoding="utf-8")


@cache
def _packed_libraries(names: tuple[str, ...]) -> str:
    sources = (
        f"/*! {name}\n{_read(f'vendor/{name}.LICENSE')}*/\n{_read(f'vendor/{name}.min.js')}"
        for name in names
    )
    return _packed("\n;".join(sources))


def _packed(text: str) -> str:
    """Under half the size, in short lines that mail leaves alone, and free of markup."""
    return base64.encodebytes(gzip.compress(text.encode(errors="replace"), mtime=0)).decode()
