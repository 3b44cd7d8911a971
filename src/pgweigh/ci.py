"""Review a queue of patches, or the history of a branch, into a site."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from pgweigh.api import Interrupted, PathLike
from pgweigh.bisect.subject import refuse_extension_alone, with_moving_extension
from pgweigh.builds.git import resolve
from pgweigh.engine.progress import Progress
from pgweigh.errors import BadInput
from pgweigh.report.series import render_series
from pgweigh.reviewing import describe_review
from pgweigh.series.conductor import Conductor
from pgweigh.series.history import History, ends_of
from pgweigh.series.ledger import Ledger, is_series, open_ledger
from pgweigh.series.planner import Planner
from pgweigh.series.queue import Queue
from pgweigh.series.reading import series_of
from pgweigh.series.values import Kind, Series
from pgweigh.series.workers import require_sandbox
from pgweigh.study import Study, review_study
from pgweigh.study.choices import Files, SeriesChoices


@dataclass(frozen=True)
class Site(Series):
    """A stored queue or history, and what it has found."""

    def report(self, format: str = "text") -> str:
        """As text, markdown or json."""
        return render_series(self, format)

    def exit_status(self, fail_if_slower: bool = False) -> int:
        worse = ((e, f) for e in self.entries for f in e.findings if f.verdict == "worse")
        is_slower = self.creeps or any(f.title not in entry.fixed_by for entry, f in worse)
        return int(fail_if_slower and bool(is_slower))


def queue(
    base: str,
    patches: Files = None,
    *,
    refs: str | Sequence[str] = (),
    out: PathLike,
    sandbox: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **choices: Unpack[SeriesChoices],
) -> Site:
    """Review each patch on the base, and each branch that `refs` match against its merge base."""
    files = [str(patches)] if isinstance(patches, str | Path) else list(map(str, patches or ()))
    patterns = [refs] if isinstance(refs, str) else refs
    if not (files or patterns):
        hint = "Name patches or folders, or give --refs, as in: pgweigh queue -b master patches/*"
        raise BadInput("there is nothing to review", hint=hint)
    study = _study(base, choices)
    if sandbox and not scheduler:
        require_sandbox()
    return _carry_out(
        *("queue", out, scheduler, progress or Progress()),
        lambda ledger: Queue(ledger, study, files, patterns),
        sandboxed=sandbox,
    )


def history(
    commits: str,
    *,
    build: str | None = None,
    out: PathLike,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **choices: Unpack[SeriesChoices],
) -> Site:
    """Review each commit of a range, `A..B`. With `build`, the range is its extension's."""
    told, first = progress or Progress(), ends_of(commits)[0]
    repository = choices["repo"] = Path(choices.get("repo") or ".").absolute()
    if build:
        *fixed, moving = with_moving_extension(build, repository).extensions
        moving = moving.model_copy(update={"commit": resolve(moving.path, first)})
        study = _study(build, choices)
        base = study.builds[0].model_copy(update={"extensions": (*fixed, moving)})
        study = study.model_copy(update={"builds": (base, base)})
    else:
        refuse_extension_alone(repository)
        study = _study(resolve(repository, first), choices)
    return _carry_out(
        *("history", out, scheduler, told),
        lambda ledger: History(ledger, study, commits, told.say),
        sandboxed=False,
    )


def load_site(directory: PathLike) -> Site:
    """Read a queue or a history, finished or not."""
    if not is_series(path := Path(directory).absolute()):
        raise BadInput("the directory holds no queue or history", where=str(directory))
    return Site(**vars(series_of(Ledger.read(path))))


def _study(base: str, choices: SeriesChoices) -> Study:
    study = review_study([base, base], **choices)
    if study.options.each_patch:
        raise BadInput("an entry is reviewed whole", hint="Leave out each_patch.")
    if study.options.topics or study.options.scripts:
        describe_review(study)  # refuses a bad one before any entry is blamed for it
    # An entry that turned on a part would have its base compiled again, in full.
    options = study.options.model_copy(update={"parts_follow_changes": False})
    return study.model_copy(update={"options": options})


def _carry_out(
    kind: Kind,
    out: PathLike,
    scheduler: str | None,
    progress: Progress,
    plan: Callable[[Ledger], Planner],
    *,
    sandboxed: bool,
) -> Site:
    from pgweigh.report.site import write_site  # only these commands pay for importing Jinja

    directory = Path(out).absolute()
    try:
        with open_ledger(directory, kind) as ledger:
            earlier, planner = ledger.header, plan(ledger)
            if earlier and ledger.reviewed and earlier.options != planner.options:
                progress.say("The options have changed, so every entry is reviewed again.")
            timeline = planner.timeline if isinstance(planner, History) else None

            def publish() -> None:
                write_site(series_of(ledger, timeline), lambda run: ledger.analysis(run.name))

            Conductor(planner, progress, publish, sandboxed=sandboxed).run(scheduler)
            return Site(**vars(series_of(ledger, timeline)))
    except KeyboardInterrupt:
        raise Interrupted(None) from None
