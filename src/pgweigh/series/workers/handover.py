"""A review that is carried out away from the user's files: in a sandbox, or on another machine.

Whatever in its run directory names a file or a commit is written here, so that nothing that comes
back can make a later command read the user's files.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from pgweigh.analysis import analyse
from pgweigh.builds import BuildPlan
from pgweigh.builds.applying import MERGED, apply_patch
from pgweigh.builds.extensions import described
from pgweigh.builds.patches import read_patches
from pgweigh.builds.plan import load_source, pinned_sources
from pgweigh.engine.build_remarks import lacking_commits
from pgweigh.engine.bundles import refuse_inconsistent
from pgweigh.engine.keeping import NOT_KEPT, ONLY_DIGEST, Keeper, diff_between, keeping
from pgweigh.engine.manifest import manifest_of
from pgweigh.engine.progress import Progress
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import BuildInfo, CheckResult, Manifest, RunData, Survey
from pgweigh.results import RunDirectory
from pgweigh.results.artifacts import safe_name
from pgweigh.reviewing.no_code import manifest_if_no_code
from pgweigh.series.workers import run_files
from pgweigh.series.workers.jobs import Job
from pgweigh.study import BuildSpec, Study
from pgweigh.study.build_model import Commit


@dataclasses.dataclass(frozen=True)
class Handover:
    job: Job
    study: Study
    """The job's, in a form that needs no repository beyond its sources, and no earlier run."""
    keeper: Keeper
    progress: Progress

    def finish_if_no_code(self) -> bool:
        job = self.job
        if job.study.checks or job.scope.earlier:
            return False
        if manifest := manifest_if_no_code(job.study, job.command, self.progress):
            self._create(manifest).append(Survey())
        return bool(manifest)

    def adopt(self, files: run_files.Files, plans: Sequence[BuildPlan], final: Path) -> None:
        """Make the job's run directory, which is going to be moved to `final`."""
        data = _sound(files, [plan.spec.name for plan in plans])
        theirs = data.manifest
        builds = tuple(map(_as_planned, theirs.builds, plans))
        notes = [note for plan in plans[1:] for note in lacking_commits(plans[0], plan)]
        notes += (n for n in theirs.notes if not n.text.startswith((ONLY_DIGEST, NOT_KEPT)))
        directory = self._create(
            dataclasses.replace(
                manifest_of(self.job.study, builds, self.job.command),
                machine=theirs.machine,
                notes=tuple(dict.fromkeys(notes)),
                changed_functions=theirs.changed_functions,
                is_review=True,
            )
        )
        for record in data.records:
            if isinstance(record, CheckResult) and record.log:
                log = final / "artifacts" / safe_name(Path(record.log).name)
                record = dataclasses.replace(record, log=str(log))
            directory.append(record)
        wanted = {n: each for n, each in files.items() if "/" in n or self.job.scope.keeps_moves}
        run_files.write(wanted, directory.path)

    def _create(self, manifest: Manifest) -> RunDirectory:
        keeper = self.keeper
        return RunDirectory.create(self.job.path, keeper.completed(manifest), keeper.store)


@contextlib.contextmanager
def handing_over(job: Job, progress: Progress, *, pin: bool = False) -> Iterator[Handover]:
    """Raises DoesNotApply. With `pin`, this process reads each source only once."""
    for build in job.study.builds:
        if job.sandboxed and build is not job.study.builds[0]:
            _refuse_links_out(build)
        if pin and build.asks_to_compile:
            pinned_sources[build.source] = load_source(build.source, progress.say)
    builds = tuple(_without_merges(build, progress) for build in job.study.builds)
    options = job.study.options.model_copy(update={"since": None})
    study = job.study.model_copy(update={"builds": builds, "options": options})
    with keeping(job.study) as keeper:
        yield Handover(job, study, keeper, progress)


def _refuse_links_out(build: BuildSpec) -> None:
    """Copying a stranger's folder would follow them."""
    folders = [patch for patch in build.patches if isinstance(patch, Path)]
    for folder in (*folders, *(each.path for each in build.extensions if not each.commit)):
        for path in (each for each in folder.rglob("*") if each.is_symlink()):
            is_read = "/." not in f"/{path.relative_to(folder)}" and os.path.isfile(path)  # noqa: PTH113
            if is_read and not path.resolve().is_relative_to(folder.resolve()):
                hint = "Put a copy of the file in its place."
                raise BadInput("this link leads out of its folder", hint=hint, where=str(path))


def _without_merges(build: BuildSpec, progress: Progress) -> BuildSpec:
    """A three-way merge needs the repository, so its result travels."""
    if not build.patches:
        return build
    sources, patches = [load_source(build.source, progress.say)], read_patches(build.patches)
    for patch in patches:
        sources.append(apply_patch(sources[-1], patch))
    if not any(MERGED in note for note in sources[-1].notes):
        return build
    diffs = (diff_between(*pair).decode("latin-1") for pair in itertools.pairwise(sources))
    exact = (Commit(name=p.name, diff=diff) for p, diff in zip(patches, diffs, strict=True) if diff)
    return build.model_copy(update={"patches": tuple(exact)})


def _sound(files: run_files.Files, names: list[str]) -> RunData:
    try:
        with tempfile.TemporaryDirectory() as folder:
            run_files.write(files, Path(folder))
            data = RunDirectory.open(folder).read()
        refuse_inconsistent(data, Path(folder))
        if [build.name for build in data.manifest.builds] != names or not analyse(data).review:
            raise ValueError("they are not of this review")
    except Exception as error:  # they may have been made to break whatever reads them
        detail = error.message if isinstance(error, BadInput) else repr(error)[:400]
        raise RunFailed("the review's results are damaged", detail) from None
    return data


def _as_planned(info: BuildInfo, plan: BuildPlan) -> BuildInfo:
    info = dataclasses.replace(
        info, source=plan.spec.source.text, extensions=tuple(map(described, plan.spec.extensions))
    )
    if not (compiled := plan.compiled):
        return info
    source = compiled.source
    return dataclasses.replace(
        info, commit=source.commit, patches=compiled.patches, notes=source.notes
    )
