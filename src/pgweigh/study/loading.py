"""From a file and a command line to a final, checked study."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.model import Value
from pgweigh.script import is_dump
from pgweigh.study import paths
from pgweigh.study.build_model import BuildSpec
from pgweigh.study.buildspec import parse_build_specs
from pgweigh.study.checks import DEFAULT_CHECKS, with_checks
from pgweigh.study.choices import Files
from pgweigh.study.compiling import repeated_with_flags, with_flags
from pgweigh.study.document import Place
from pgweigh.study.fields import Sweep
from pgweigh.study.idle_options import check_against_builds, check_against_workloads
from pgweigh.study.kinds import DEFAULT_KIND, workload_class
from pgweigh.study.metrics import check_metrics
from pgweigh.study.model import Options, Study
from pgweigh.study.one_line import check_forms, files_study, pgbench_study, sql_study, with_setup
from pgweigh.study.studyfile import Preset, StudyFile, read_study_file
from pgweigh.study.values import checked_setting, checked_variable, nearest
from pgweigh.study.variables import bind_variables, check_every_value, refuse_unused

_REVIEW_THRESHOLD = 0.03


def load_study(
    path: Files | Study = None,
    *,
    builds: Sequence[str] = (),
    repo: Path | None = None,
    settings: Mapping[str, str] | None = None,
    variables: Mapping[str, Sequence[Value]] | None = None,
    metrics: Sequence[str] = (),
    checks: Sequence[str] = (),
    only: Sequence[str] = (),
    preset: str | None = None,
    options: Options | None = None,
    cflags: str | None = None,
    build_options: Sequence[str] = (),
    pgbench: Files = None,
    clients: Sequence[int] = (),
    scale: int | None = None,
    setup: Files = None,
    vacuum: bool = True,
    sql: str | Sequence[str] = (),
) -> Study:
    """Read a study file, a directory with a study.toml, a psql script, a query set or a C file.

    The keywords are the options of `pgweigh run`, and the result has them all applied. Given an
    earlier run's Study, they change only what they name.
    """
    _check_repository(repo)
    files = ["RUN"] if isinstance(path, Study) else _as_list(path)
    texts = [sql] if isinstance(sql, str) else sql
    mix = [pgbench] if isinstance(pgbench, str) else _as_list(pgbench)
    check_forms(files, texts, mix, clients, scale)
    asked = options or Options()
    if isinstance(path, Study):
        written = StudyFile(path.model_copy(update={"sweep": {}}))
        options = merged_options(path.options, options)
    elif mix:
        written = pgbench_study(mix, clients, scale)
    else:
        written = sql_study(texts) if texts else _read(files, repo, with_builds=not builds)
    written = with_setup(written, _as_list(setup), vacuum)
    root = written.place
    if not (written.study.workloads or written.study.checks or checks):
        raise root.error(
            "the study has no workloads and no checks",
            hint='Add a table such as [workloads.NAME] with script = "test.sql".',
        )
    chosen = _preset(written, preset)
    specs = _builds(builds, repo, written.study.builds)
    if isinstance(path, Study):
        specs = repeated_with_flags(path.builds, specs if builds else (), cflags, build_options)
    else:
        specs = with_flags(specs, cflags, build_options)
    # Even "auto" outranks a workload's own, if it was given.
    schedule = {"schedule": "auto"} if "schedule" in asked.model_fields_set else {}
    study = written.study.model_copy(
        update={
            "builds": specs,
            "workloads": {
                name: workload.model_copy(update={**chosen.own_variables(name), **schedule})
                for name, workload in written.study.workloads.items()
            },
            "checks": with_checks(written.study.checks, checks),
            "options": _options(options or Options(), settings or {}, metrics),
        }
    )
    check_metrics(study, root)
    given = {name: checked_variable(name, each) for name, each in (variables or {}).items()}
    study = _selected_and_swept(study, written, chosen.variables, given, only)
    check_metrics(study, root)
    check_every_value(study, root)
    check_against_builds(study.builds, asked, settings or {})
    check_against_workloads(study, asked, setup=bool(setup), vacuum=vacuum)
    for name, workload in study.workloads.items():
        workload.check_builds([build.name for build in study.builds], root / "workloads" / name)
    return study


def merged_options(earlier: Options, given: Options | None) -> Options:
    """Each option that was given takes effect, even if its value is the default."""
    chosen = given.model_dump(exclude_unset=True) if given else {}
    return earlier.model_copy(update=chosen)


def checks_study(
    builds: Sequence[str],
    repo: Path | None = None,
    checks: Sequence[str] = (),
    *,
    path: str | Path | None = None,
    cflags: str | None = None,
    build_options: Sequence[str] = (),
) -> Study:
    """A study for `pgweigh check`: the checks named, else those of `path`, else the defaults.

    The file's workloads are kept, since some checks need their data.
    """
    if path is None:
        _check_repository(repo)
        return Study(
            directory=Path.cwd(),
            builds=with_flags(_builds(builds, repo, ()), cflags, build_options),
            checks=with_checks({}, checks or DEFAULT_CHECKS),
        )
    own = _read([path], repo, with_builds=False).study.checks
    if _study_file(Path(path)) is None:
        raise BadInput(
            f'"{path}" is not a study file', hint="To measure a script, use pgweigh run."
        )
    names = checks or list(own) or DEFAULT_CHECKS
    study = load_study(
        path, builds=builds, repo=repo, checks=names, cflags=cflags, build_options=build_options
    )
    return study.model_copy(update={"checks": {name: study.checks[name] for name in names}})


def review_study(
    builds: Sequence[str],
    *,
    earlier: Study | None = None,
    repo: Path | None = None,
    settings: Mapping[str, str] | None = None,
    metrics: Sequence[str] = (),
    checks: Sequence[str] = (),
    only: Sequence[str] = (),
    options: Options | None = None,
    cflags: str | None = None,
    build_options: Sequence[str] = (),
    scripts: Files = None,
    setup: Files = None,
    since: str | Path | None = None,
) -> Study:
    """A study for `pgweigh review`, which finds its own workloads."""
    _check_repository(repo)
    specs = _builds(builds, repo, earlier.builds if earlier else ())
    check_against_builds(specs, options or Options(), settings or {})
    if earlier:
        options, checks = merged_options(earlier.options, options), [*earlier.checks, *checks]
        specs = repeated_with_flags(earlier.builds, specs if builds else (), cflags, build_options)
    else:
        specs = with_flags(specs, cflags, build_options)
    chosen = _options(options or Options(), settings or {}, metrics)
    if len(specs) < 2 and not (chosen.each_patch and specs[0].patches):
        hint = "Name the baseline first: -b master -b master+v3.patch."
        raise BadInput("a review needs two builds", hint=hint)
    known = workload_class(DEFAULT_KIND).Spec.gives
    for name in chosen.metrics:
        if name not in known:
            raise BadInput(f'a review cannot observe "{name}"', hint=nearest(name, known))
    threshold = _REVIEW_THRESHOLD if chosen.threshold is None else chosen.threshold
    own = tuple(paths.absolute(Path(each), Path.cwd()) for each in _as_list(scripts))
    for path in own:
        paths.check_file(path, "script")
    data = tuple(paths.absolute(Path(each), Path.cwd()) for each in _as_list(setup))
    for path in data:
        if not is_dump(path):
            paths.check_file(path, "script")
    update = {
        "setup": data or chosen.setup,
        "threshold": threshold,
        "topics": tuple(only) or chosen.topics,
        "scripts": own or chosen.scripts,
        "since": since and Path(since).absolute(),
    }
    return Study(
        directory=Path.cwd(),
        builds=specs,
        checks=with_checks({}, checks),
        options=chosen.model_copy(update=update),
    )


def _check_repository(repo: Path | None) -> None:
    if repo and not paths.is_directory(paths.absolute(repo, Path.cwd())):
        raise paths.missing(repo, "repository")


def _as_list(files: Files) -> list[str | Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else list(files or ())


def _study_file(path: Path) -> Path | None:
    if paths.is_directory(path):
        own = path / "study.toml"
        return own if os.path.lexists(own) else None
    return path if path.suffix.lower() == ".toml" else None


def _read(files: Sequence[str | Path], repo: Path | None, *, with_builds: bool) -> StudyFile:
    _check_repository(repo)
    if len(files) == 1 and (file := _study_file(Path(files[0]))):
        paths.check_file(file, "study file")
        return read_study_file(file, repo, with_builds=with_builds)
    return files_study(files)


def _builds(
    specs: Sequence[str], repo: Path | None, written: tuple[BuildSpec, ...]
) -> tuple[BuildSpec, ...]:
    if builds := parse_build_specs(specs, repo=repo) or written:
        return builds
    raise BadInput(
        "no builds were given", hint="Name each with -b, the baseline first: -b 17 -b 18."
    )


def check_limits(rounds: int | None, max_time: float | None) -> None:
    if rounds is not None and rounds < 1:
        raise BadInput("--rounds must be at least 1")
    if max_time is not None and not max_time > 0:
        raise BadInput("--max-time must be above zero")


def _options(options: Options, settings: Mapping[str, str], metrics: Sequence[str]) -> Options:
    check_limits(options.rounds, options.max_time)
    if not 0 <= options.seed < 2**31:
        raise BadInput(f"--seed must be from 0 to {2**31 - 1}")
    assignments = [*options.settings.items(), *settings.items()]
    return options.model_copy(
        update={
            "settings": dict(checked_setting(name, str(value)) for name, value in assignments),
            "metrics": tuple(dict.fromkeys([*options.metrics, *metrics])),
        }
    )


def _preset(written: StudyFile, name: str | None) -> Preset:
    for preset_name, preset in written.presets.items():
        for workload in preset.workloads:
            with (written.place / "presets" / preset_name / "workloads" / workload).blamed():
                _check_workload_name(written.study, workload)
    if name is None:
        return Preset()
    if name not in written.presets:
        raise BadInput(f'unknown preset "{name}"', hint=nearest(name, written.presets))
    return written.presets[name]


def _check_workload_name(study: Study, name: str) -> None:
    if name not in study.workloads:
        raise BadInput(f'unknown workload "{name}"', hint=nearest(name, study.workloads))


def _selected_and_swept(
    study: Study, written: StudyFile, preset: Sweep, given: Sweep, only: Sequence[str]
) -> Study:
    root = written.place
    for name in only:
        _check_workload_name(study, name)
    study, used = bind_variables(study, preset | given, root)
    # The file is judged as a whole, and -v by the workloads that will run.
    declared = {name: root / "sweep" / name for name in written.study.sweep}
    for preset_name, each in written.presets.items():
        declared = {
            name: root / "presets" / preset_name / name for name in each.variables
        } | declared
    refuse_unused(declared, set().union(*used.values()))
    selected = {name: each for name, each in study.workloads.items() if not only or name in only}
    refuse_unused(dict.fromkeys(given, Place()), set().union(*(used[name] for name in selected)))
    return study.model_copy(update={"workloads": selected})
