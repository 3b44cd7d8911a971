"""The page and the reply of one entry or creep.

Each is made from its dataclass alone, which therefore tells whether the page is up to date.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from pgweigh.analysis import Analysis
from pgweigh.report import figures, prose, render
from pgweigh.report.advice import attachments
from pgweigh.report.answer import answer
from pgweigh.report.columns import wrap
from pgweigh.report.labels import ascii_text
from pgweigh.report.listings import mailable
from pgweigh.report.naming import for_people
from pgweigh.report.review import judged_only, review_blocks
from pgweigh.report.site.contents import Change, Contents, Mention, percent
from pgweigh.report.site.privacy import Censor
from pgweigh.report.site.templates import fill
from pgweigh.report.table import Footnotes, metric_title
from pgweigh.series.values import Creep, Entry

_WITHOUT_REVIEW = {
    "no code": "It changes no code of the server, so nothing was measured.",
    "does not apply": "It does not apply, so nothing was measured.",
    "failed": "Its review failed.",
}
_UNREADABLE = "The details of its review could not be read."


class Texts(NamedTuple):
    page: str
    reply: str
    attached: dict[str, str]
    """By name, the scripts that a mail cannot hold."""


@dataclass(frozen=True)
class EntryPage:
    entry: Entry
    noun: str
    own: Mention
    outcome: str
    baseline: Mention
    includes: tuple[Mention, ...]
    changes: tuple[Change, ...]
    fixes: tuple[Change, ...]

    @classmethod
    def of(cls, entry: Entry, contents: Contents) -> EntryPage:
        own = contents.mention(entry.name)
        return cls(
            entry,
            contents.noun,
            own,
            contents.outcome(entry),
            contents.mention(entry.baseline),
            tuple(map(contents.mention, entry.includes)),
            contents.changes_of[entry.name],
            tuple(contents.fixes.get(own, ())),
        )

    def render(self, contents: Contents, analysis: Analysis | None) -> Texts:
        entry, censor = self.entry, contents.censor
        if analysis:
            censor = _censor_for(analysis, contents)
            analysis = censor.throughout(judged_only(analysis))
        shown = analysis and for_people(analysis)
        opening = answer(shown) if shown else _WITHOUT_REVIEW.get(entry.status, _UNREADABLE)
        reason = censor.prose(entry.detail.strip())
        paragraphs = ["\n".join(wrap(text)) for text in self._caveats()]
        if analysis:
            paragraphs.append(render(analysis, "text").rstrip())
        else:
            against = f", against {self.baseline.label}" * bool(entry.baseline)
            texts = [f"{self.own.words}{against}:", opening]
            texts += [f"{change.headline}." for change in self.changes]
            paragraphs += [*("\n".join(wrap(text)) for text in texts), _indented(reason)]
        attached = attachments(shown) if shown else {}
        footnotes = shown and Footnotes(shown)
        page = fill(
            "entry",
            page=self,
            opening=opening,
            reason=reason,
            attached=attached,
            since=censor.throughout(entry.since) if entry.since else None,
            analysis=shown,
            names=[build.name for build in shown.builds] if shown else [],
            review=list(review_blocks(shown, footnotes)) if shown and footnotes else [],
            footnotes=list(footnotes.by_text.values()) if footnotes else [],
            setup=list(prose.setup(shown)) if shown else [],
        )
        return Texts(page, "\n\n".join(filter(None, paragraphs)) + "\n", attached)

    def _caveats(self) -> Iterator[str]:
        """What the review itself cannot know."""
        for change in self.changes:
            if change.fixed_by:
                yield f"Since fixed by {change.fixed_by.words}: {change.headline}."
        if self.includes:
            commits = ", ".join(each.words for each in self.includes)
            yield f"This includes the changes of earlier commits that do not build: {commits}."


@dataclass(frozen=True)
class CreepPage:
    change: Change
    start: Mention
    end: Mention
    steps: tuple[tuple[Mention, str], ...]
    timing: str
    script: str

    @classmethod
    def of(cls, creep: Creep, contents: Contents) -> CreepPage:
        return cls(
            contents.creep(creep),
            contents.mention(contents.series.start),
            contents.mention(creep.end),
            tuple((contents.mention(step.commit), percent(step.ratio)) for step in creep.steps),
            _timing(creep, contents),
            contents.censor.verbatim(creep.script).rstrip(),
        )

    def render(self) -> Texts:
        span = f"Between {self.start.label} and {self.end.label}"
        script = mailable(self.script)
        attached = {} if script else {"creep.sql": self.script + "\n"}
        steps = (wrap(commit.words, f"  {size:>7}  ") for commit, size in self.steps)
        paragraphs = [
            "\n".join(wrap(f"{span}, {self.change.headline}. {self.timing}")),
            "The change in instructions at each commit:",
            "\n".join(line for lines in steps for line in lines),
            f"To see it, run {'this' if script else 'the attached file'} in psql on both builds.",
            script,
        ]
        reply = "\n\n".join(filter(None, paragraphs)) + "\n"
        return Texts(fill("creep", page=self, attached=attached), reply, attached)


def _timing(creep: Creep, contents: Contents) -> str:
    time = creep.time
    if not time or time.voided or time.verdict == "unclear":
        return "No timing has confirmed or cleared it."
    before, after = figures.values(time)
    start, end = (contents.mention(name).label for name in (contents.series.start, creep.end))
    change = " ".join(filter(None, figures.change(time)))
    same = f"the same within {time.threshold * 100:g}%"
    verdict = same if time.verdict == "same" else figures.verdict_word(time)
    values = f"{before} on {start} and {after} on {end}"
    whole = "with all the commits between them"
    return f"{metric_title(time)} is {values} ({change}), which is {verdict}, {whole}."


def _censor_for(analysis: Analysis, contents: Contents) -> Censor:
    """The review may have run on another machine, and knows where its files were."""
    manifest = analysis.manifest
    files = [*manifest.inputs, *(patch for build in analysis.builds for patch in build.patches)]
    folders = [*(PurePath(file).parent for file in files), manifest.study.get("directory", "")]
    machines = (manifest.machine, *analysis.machines)
    return Censor([*contents.directories, *folders], (machine.host for machine in machines))


def _indented(code: str) -> str:
    """Not folded, since a compiler's message points at a column."""
    return textwrap.indent("\n".join(map(ascii_text, code.expandtabs(4).splitlines())), "    ")
