"""Turns a script and the files that it includes into one list of complete statements."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.model import Value
from pgweigh.script import meta, refusals
from pgweigh.script.limits import MAX_INCLUDE_DEPTH
from pgweigh.script.marks import MarkCollector
from pgweigh.script.session import Session
from pgweigh.script.splitter import Item, split
from pgweigh.script.statement import Category, Mark, Script, Statement
from pgweigh.script.tokens import unquote


def load_script(
    path: Path, variables: Mapping[str, Value] | None = None, *, standard_strings: bool = True
) -> Script:
    """Reads and checks a script. psql must run in its directory, and be given `variables`.

    `standard_strings` is the server's `standard_conforming_strings`.
    """
    return _Loader(path, Session(variables or {}, standard_strings)).load()


class _Loader:
    def __init__(self, path: Path, session: Session) -> None:
        self._path = path
        self._session = session
        self._directory: Path | None = path.parent
        self._files: dict[Path, Path] = {}
        self._reading: list[Path] = []
        self._statements: list[Statement] = []
        self._marks = MarkCollector()
        self._branches: list[list[Statement]] = []
        """For each open `\\if`, it and its `\\elif`s and `\\else` so far."""
        self._pipeline: list[Statement] = []
        self._pipeline_branch: tuple[int, ...] = ()
        self._last_sent = -1

    def load(self) -> Script:
        self._read(self._path)
        if self._pipeline:
            hint = "Close it with \\endpipeline."
            raise BadInput("unclosed pipeline", hint=hint, where=self._pipeline[0].where)
        self._marks.finish()
        prefix = f"{self._path.parent}/"
        return Script(
            path=self._path,
            statements=tuple(self._statements),
            notes=tuple(
                f"{where.removeprefix(prefix)}: {text}"
                for text, where in self._session.notes.items()
            ),
            snapshot_at=self._marks.snapshot_at,
            files=tuple(self._files.values()),
            steps=tuple(self._marks.steps),
        )

    @property
    def _branch(self) -> tuple[int, ...]:
        return tuple(id(block[-1]) for block in self._branches)

    def _read(self, path: Path) -> None:
        outer = len(self._branches)
        self._reading.append(path)
        with closing(split(path, self._session, self._check)) as items:
            for item in self._until_quit(items, outer):
                if isinstance(item, Mark):
                    self._mark(item)
                elif item.kind == "sql":
                    self._add(item)
                else:
                    self._meta(item, outer)
        self._reading.pop()
        if len(self._branches) > outer:
            where = self._branches[-1][0].where
            raise BadInput("unclosed \\if", hint="Close it with \\endif.", where=where)

    def _until_quit(self, items: Iterator[Item], outer: int) -> Iterator[Item]:
        path = self._reading[-1]
        self._files.setdefault(path.absolute(), path)
        for item in items:
            if isinstance(item, Statement) and item.command == "quit":
                if len(self._branches) == outer:
                    return
                if len(self._reading) > 1:
                    raise BadInput(
                        "\\quit inside \\if is not supported in an included file",
                        hint="Put the rest of the file in the \\else branch.",
                        where=item.where,
                    )
            yield item

    def _check(self, command: meta.Meta, where: str) -> None:
        if command.name != "timing;":
            refusals.check_meta(command, where, self._session.values)

    def _mark(self, mark: Mark) -> None:
        if self._pipeline:
            hint = "Put it before \\startpipeline or after \\endpipeline."
            raise BadInput("mark inside a pipeline", hint=hint, where=mark.where)
        if mark.verb == "snapshot" and self._session.in_transaction:
            raise BadInput(
                "snapshot mark inside a transaction",
                hint="COMMIT first: the server is stopped for the snapshot.",
                where=mark.where,
            )
        self._marks.add(mark, len(self._statements), self._branch, self._last_sent)

    def _meta(self, statement: Statement, outer: int) -> None:
        name = statement.command
        if name in ("include", "include_relative"):
            self._include(statement)
        elif name in ("timing", "timing;"):
            self._statements.append(self._timing(statement))
        elif name not in ("restrict", "unrestrict"):
            if name in meta.CONDITIONALS:
                self._conditional(statement, outer)
            elif name == "cd":
                target = self._file_argument(statement)
                here = None if self._branches else self._directory
                self._directory = here / target if here and target else None
            elif name == "copy":
                self._add_data_file(statement)
            elif name == "set" and statement.argument.lower().split()[:1] == ["timing"]:
                text = "\\set timing only sets a variable; \\timing on was probably meant"
                self._session.note(text, statement.where)
            self._add(statement)

    def _add_data_file(self, statement: Statement) -> None:
        """One that is not there may still be written by the script itself."""
        source = meta.copy_source(statement.argument)
        if source and self._directory and not statement.data:
            path = self._directory / unquote(source)
            with suppress(OSError):
                if path.is_file():
                    self._files.setdefault(path.absolute(), path)

    def _add(self, statement: Statement) -> None:
        if statement.data:
            refusals.check_data(statement)
        if self._pipeline or statement.command == "startpipeline":
            self._add_to_pipeline(statement)
            return
        if statement.terminator == "sendpipeline" or statement.command == "endpipeline":
            hint = "Put \\startpipeline before it."
            raise BadInput("no pipeline is open", hint=hint, where=statement.where)
        if statement.kind == "sql" or statement.command in ("copy", "!", "connect", "lo_import"):
            self._last_sent = len(self._statements)
        self._statements.append(statement)

    def _add_to_pipeline(self, statement: Statement) -> None:
        if not self._pipeline:
            self._pipeline_branch = self._branch
        self._pipeline.append(statement)
        leaves_branch = self._branch[: len(self._pipeline_branch)] != self._pipeline_branch
        ends = statement.command == "endpipeline"
        if leaves_branch or (ends and self._branch != self._pipeline_branch):
            raise BadInput(
                "pipeline ends in another \\if branch than it begins in",
                hint="Put \\startpipeline and \\endpipeline in the same branch.",
                where=self._pipeline[0].where,
            )
        if statement.command in ("COPY", "copy", "quit", "connect"):
            message = f"{statement.command.upper()} cannot run in a pipeline"
            raise BadInput(message, hint="Put it after \\endpipeline.", where=statement.where)
        if ends:
            parts, self._pipeline = self._pipeline, []
            self._add(_pipeline(parts))

    def _conditional(self, statement: Statement, outer: int) -> None:
        name = statement.command
        if name in ("if", "elif") and not statement.argument:
            hint = "Give it one, such as :flag or :{?name}."
            raise BadInput(f"\\{name} has no condition", hint=hint, where=statement.where)
        if name == "if":
            self._branches.append([statement])
        elif len(self._branches) == outer:
            hint = "An \\if block must begin and end in the same file."
            raise BadInput(f"\\{name} without \\if", hint=hint, where=statement.where)
        elif name == "endif":
            self._branches.pop()
        elif self._branches[-1][-1].command == "else":
            hint = "\\else must be the last branch."
            raise BadInput(f"\\{name} after \\else", hint=hint, where=statement.where)
        else:
            self._branches[-1].append(statement)

    def _timing(self, statement: Statement) -> Statement:
        """Leaves `on`, `off` or nothing as the argument."""
        words = meta.arguments(statement.argument.partition("--")[0], self._session.values)
        word = words[0] if words else ""
        value = meta.parse_boolean((word or "").rstrip(";"))
        if value is None and word not in ("", ";"):
            raise BadInput(
                "cannot tell whether \\timing is turned on or off",
                detail=statement.text,
                hint="Write \\timing on or \\timing off.",
                where=statement.where,
            )
        argument = {True: "on", False: "off", None: ""}[value]
        text = f"\\timing {argument}".strip()
        return replace(statement, command="timing", argument=argument, text=text)

    def _file_argument(self, statement: Statement) -> Path | None:
        words = meta.arguments(statement.argument, self._session.values)
        name = (words[0] or "").rstrip(";") if words else ""
        if not name or "\0" in name:
            return None
        return Path.home() / name[2:] if name.startswith("~/") else Path(name)

    def _include(self, statement: Statement) -> None:
        name = self._file_argument(statement)
        base = statement.path.parent if statement.command != "include" else self._directory
        if name is None or base is None:
            raise BadInput(
                "cannot tell which file to include",
                detail=statement.text,
                hint="Name the file, or set the variable with a plain \\set or with -v.",
                where=statement.where,
            )
        path = base / name
        try:
            is_cycle = any(path.samefile(other) for other in self._reading)
        except OSError as error:
            raise BadInput(
                f'cannot include "{name}"',
                detail=f"{path}: {error.strerror}",
                hint="\\i looks in the main script's directory, and \\ir beside the current file.",
                where=statement.where,
            ) from None
        if is_cycle or len(self._reading) >= MAX_INCLUDE_DEPTH:
            too_deep = f"includes are nested over {MAX_INCLUDE_DEPTH} deep"
            raise BadInput(
                f'"{name}" includes itself' if is_cycle else too_deep,
                detail=" > ".join(file.name for file in [*self._reading, path]),
                hint="To repeat statements, use `-- pgweigh: step NAME repeat=N` or \\gexec.",
                where=statement.where,
            )
        self._read(path)


def _pipeline(parts: list[Statement]) -> Statement:
    text = "\n".join(part.text for part in parts)
    shown = "; ".join(part.template for part in parts if part.kind == "sql")
    return Statement(
        *("sql", text, parts[0].path, parts[0].line, "PIPELINE", Category.WORK),
        template=f"pipeline: {shown}",
        body=text,
        terminator="endpipeline",
        changes=tuple(change for part in parts for change in part.changes),
        settings_reset=tuple(name for part in parts for name in part.settings_reset),
    )
