"""Studies that are given wholly on the command line."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.logs import is_log
from pgweigh.script import is_dump
from pgweigh.script.dumps import compressor_of
from pgweigh.study import paths, unsaved
from pgweigh.study.document import Place
from pgweigh.study.fields import BUILTINS
from pgweigh.study.kinds import DEFAULT_KIND, workload_class
from pgweigh.study.model import BaseWorkload, MixPart, Study
from pgweigh.study.query_files import SQL_SUFFIXES, query_files, refuse_too_many
from pgweigh.study.studyfile import StudyFile
from pgweigh.study.validation import validated
from pgweigh.study.values import nearest

_KINDS_BY_SUFFIX = {".c": ("c", "source")}
_LOOKS_LIKE_SQL = re.compile(r"\s*\w+\s+\S")


def check_forms(
    files: Sequence[object],
    sql: Sequence[str],
    pgbench: Sequence[object],
    clients: Sequence[int],
    scale: int | None,
) -> None:
    if not files and not sql and not pgbench:
        hint = "Name a psql script or a study file, or give --sql 'select ...' or --pgbench NAME."
        raise BadInput("there is nothing to run", hint=hint)
    if sql and pgbench:
        raise BadInput("--sql does not go with --pgbench", hint="Give one of them.")
    if files and (sql or pgbench):
        hint = f"If it makes the tables, write --setup {files[0]}."
        raise BadInput(
            f'{"--sql" if sql else "--pgbench"} does not go with the file "{files[0]}"', hint=hint
        )
    if not pgbench and (clients or scale is not None):
        hint = f"If it is a pgbench script, write --pgbench {files[0] if files else 'FILE'}."
        raise BadInput("--clients and --scale go with --pgbench", hint=hint)


def _study(name: str, kind: str, left_out: Sequence[str] = (), **keys: object) -> StudyFile:
    workloads = {name: validated(workload_class(kind).Spec, {"kind": kind, **keys}, Place())}
    study = Study(directory=Path.cwd(), builds=(), workloads=workloads, left_out=tuple(left_out))
    return StudyFile(study)


def sql_study(texts: Sequence[str]) -> StudyFile:
    if list(texts) == [unsaved.STANDARD_INPUT]:
        return files_study(texts)
    for text in texts:
        if not text.strip():
            raise BadInput("--sql is empty", hint="Write it like --sql 'select 1'.")
        if text.endswith(SQL_SUFFIXES) and paths.exists(Path(text)):
            raise BadInput(f'--sql takes SQL, and "{text}" is a file', hint="Leave out --sql.")
    ended = [text if re.search(r"(;|\\\w.*)\s*$", text) else f"{text}\n;" for text in texts[:-1]]
    script = unsaved.save_text("\n".join([*ended, texts[-1]]), "query.sql")
    return _study(script.stem, DEFAULT_KIND, script=script)


def files_study(given: Sequence[str | Path]) -> StudyFile:
    """A script or a C file; logs; or files, folders and globs, which make a query set."""
    here = Path.cwd()
    named = [unsaved.saved(each, f"query{n or ''}.sql") for n, each in enumerate(given)]
    if logs := _logs(named, here):
        name = logs[0].name.partition(".")[0] if len(logs) == 1 else ""
        return _study(name or "application", "application", (), log=logs)
    for each in named:
        _refuse_other_forms(each, alone=len(named) == 1)
    left_out: list[str] = []
    files = tuple(dict.fromkeys(f for n in named for f in query_files(str(n), here, left_out)))
    refuse_too_many(files)
    if files != (paths.absolute(named[0], here),):
        for file in files:
            paths.check_file(file, "script")
        folder = named[0].resolve().name if paths.is_directory(named[0]) else "queries"
        return _study(folder or "queries", DEFAULT_KIND, left_out, script=files)
    paths.check_file(named[0], "script")
    kind, key = _KINDS_BY_SUFFIX.get(files[0].suffix.lower(), (DEFAULT_KIND, "script"))
    return _study(files[0].stem, kind, (), **{key: files[0]})


def _logs(named: Sequence[Path], here: Path) -> tuple[Path, ...]:
    """None unless logs are named, or a folder that holds logs and no queries."""
    files: list[Path] = []
    for each in named:
        if not paths.is_directory(each):
            found = paths.matches(str(each), here) if paths.is_glob(str(each)) else ()
            files += found or [paths.absolute(each, here)]
        elif any(file.suffix.lower() in SQL_SUFFIXES for file in each.rglob("*")):
            files.append(each)
        else:
            files += filter(is_log, sorted(each.absolute().glob("*")))
    logs = dict.fromkeys(filter(is_log, files))
    # Rotation leaves empty files.
    others = [f for f in files if f not in logs and not (f.is_file() and not f.stat().st_size)]
    if logs and others:
        if not paths.exists(others[0]):
            _refuse_other_forms(others[0], alone=False)
            raise paths.missing(others[0], "log")
        raise BadInput(
            f'"{others[0]}" is not a log, and cannot be run together with one',
            hint=f"If it makes the tables, write --setup {others[0]}.",
        )
    return tuple(logs)


def _refuse_other_forms(path: Path, *, alone: bool) -> None:
    text = str(path)
    if paths.exists(path):
        if not alone and path.suffix in (".toml", *_KINDS_BY_SUFFIX):
            raise BadInput(f'"{text}" cannot be part of a query set', hint="Run it on its own.")
        if (not alone or path.suffix not in SQL_SUFFIXES) and is_dump(path):
            hint = f"To run queries on it, write --setup {text}."
            detail = (
                "A compressed file that is not a log is taken for a dump."
                if compressor_of(path)
                else None
            )
            raise BadInput(f'"{text}" is a dump, and not a psql script', detail, hint)
    elif text in BUILTINS:
        raise BadInput(f'script "{text}" does not exist', hint=f"Write --pgbench {text}.")
    elif _LOOKS_LIKE_SQL.match(text) and not text.endswith((".sql", ".c")) and "/" not in text[:20]:
        raise BadInput(f'script "{text}" does not exist', hint="Put --sql before a statement.")
    elif not alone and re.fullmatch(r"[0-9.]+|master|.*\+.*", text):
        raise BadInput(f'script "{text}" does not exist', hint=f"Each build needs -b: -b {text}.")


def pgbench_study(
    given: Sequence[str | Path], clients: Sequence[int], scale: int | None
) -> StudyFile:
    """Each of `given` is a built-in's name or a file, perhaps with @WEIGHT."""
    parts = [_mix_part(str(each)) for each in given]
    keys: dict[str, object] = {"scale": scale}
    if len(parts) == 1 and parts[0].weight:
        keys |= {"script": parts[0].script, "builtin": parts[0].builtin}
        name = parts[0].script.stem if parts[0].script else str(parts[0].builtin)
    else:
        keys["mix"], name = tuple(parts), "mix"
    if len(clients) > 1:
        keys |= {"clients": "${clients}", "sweep": {"clients": tuple(dict.fromkeys(clients))}}
    elif clients:
        keys["clients"] = clients[0]
    return _study(name, "pgbench", (), **keys)


def _mix_part(text: str) -> MixPart:
    what, at, weight = text.rpartition("@")
    if not at or "/" in weight or paths.exists(Path(text)):
        what, weight = text, "1"
    elif not re.fullmatch("[0-9]{1,9}", weight):
        raise BadInput(f'bad weight in "{text}"', hint="Give a whole number, as in a.sql@9.")
    if what in BUILTINS:
        return MixPart(builtin=what, weight=int(weight))
    file = paths.absolute(unsaved.saved(what, "pgbench.sql"), Path.cwd())
    if not (paths.exists(file) or Path(what).suffix or "/" in what):
        message = f'"{what}" is neither a file nor a built-in of pgbench'
        raise BadInput(message, hint=nearest(what, BUILTINS))
    paths.check_file(file, "script")
    return MixPart(script=file, weight=int(weight))


def with_setup(written: StudyFile, given: Sequence[str | Path], vacuum: bool) -> StudyFile:
    update: dict[str, object] = {} if vacuum else {"vacuum": False}
    if given:
        if any(workload.setup for workload in written.study.workloads.values()):
            raise BadInput("the study has a set-up of its own", hint="Leave out --setup.")
        files = [unsaved.saved(each, "setup.sql") for each in given]
        for file in files:
            if not is_dump(file):
                paths.check_file(file, "set-up")
        update["setup"] = tuple(paths.absolute(file, Path.cwd()) for file in files)
    workloads = {
        name: _without_own_setup(workload.model_copy(update=update))
        for name, workload in written.study.workloads.items()
    }
    return dataclasses.replace(
        written, study=written.study.model_copy(update={"workloads": workloads})
    )


def _without_own_setup(workload: BaseWorkload) -> BaseWorkload:
    """The set-up of a query set may lie in its folder."""
    scripts = getattr(workload, "script", None)
    if workload.kind != DEFAULT_KIND or not isinstance(scripts, tuple):
        return workload
    queries = tuple(path for path in scripts if path not in workload.setups)
    return workload.model_copy(update={"script": queries or scripts})
