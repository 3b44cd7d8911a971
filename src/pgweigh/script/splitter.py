"""Finds where statements end, as psql 18 does (psqlscan.l and mainloop.c)."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script import meta
from pgweigh.script import tokens as lex
from pgweigh.script.branches import Skipped
from pgweigh.script.buffer import Buffer, Nesting
from pgweigh.script.limits import MAX_IF_DEPTH
from pgweigh.script.marks import parse_mark
from pgweigh.script.meta import Meta
from pgweigh.script.resend import LastSent
from pgweigh.script.session import Session, moves_statement_end
from pgweigh.script.source import Source
from pgweigh.script.statement import Mark, Statement
from pgweigh.script.variables import Line
from pgweigh.textfile import open_text

_EVENTS = (
    rf"(?P<semicolon>;)|(?P<open>\()|(?P<close>\))|(?P<quote>{lex.QUOTE_START}|{lex.DOLLAR_TAG})"
    rf"|(?P<word>{lex.WORD})|(?P<comment>--[^\n]*+)|(?P<block>/\*)|(?P<escape>\\[;:])"
    rf"|(?P<meta>\\)|(?P<variable>:{lex.NAME_CHAR}++)|$"
)
_DULL = (
    rf"[{lex.SPACES},.*+=<>]++|{lex.NUMBER}|::|-(?!-)|/(?!\*)|[!#%&?@\[\]^`{{|}}~\x00-\x1f\x7f]"
    rf"|(?!{lex.DOLLAR_TAG})\$|:(?!{lex.NAME_CHAR})"
)
_NEXT_EVENT = re.compile(rf"(?>{_DULL})*+(?:{_EVENTS})")
_NEXT_EVENT_BUT_WORDS = re.compile(rf"(?>{_DULL}|(?!{lex.QUOTE_START}){lex.WORD})*+(?:{_EVENTS})")
_BLANK = re.compile(rf"[{lex.SPACES}]*+")
_NEEDS_OWN_TURN = ("include", "include_relative", "quit", "timing", "copy", "connect", "reset")
_KEPT_WHEN_SKIPPED = (
    meta.CONDITIONALS | meta.SENDERS | meta.BINDERS | {"copy", "startpipeline", "endpipeline"}
)
_MOST_EXPANSIONS = 1000

Item = Statement | Mark
Check = Callable[[Meta, str], None]


def split(
    path: Path, session: Session | None = None, check: Check | None = None
) -> Generator[Item, None, None]:
    """The statements and marks of one file. Follows no include, and refuses only what is unclosed.

    `check` sees every meta-command and its place, including those inside statements.
    """
    if not session:
        session = Session({})
        session.expects_utf8 = False
    session.budget.glance_at(path)
    with open_text(path) as file:
        yield from _Splitter(Source(file, path, session), session, check).items()


class _Splitter:
    def __init__(self, source: Source, session: Session, check: Check | None) -> None:
        self._source = source
        self._session = session
        self._check = check
        self._buffer = Buffer()
        self._last_sent = LastSent(session)
        self._held: list[Statement] = []
        """Conditionals with nothing after them yet, which may turn out to be inside a statement."""
        self._opener = ""
        self._opened_at = 0
        self._comment_depth = 0

    def items(self) -> Iterator[Item]:
        while line := self._source.next_line(not self._buffer.line and not self._opener):
            yield from self._scan(line)
            if self._buffer.line and not self._opener and not self._buffer.metas:
                if self._source.abandons_statement():
                    self._buffer = Buffer()
                elif self._source.ends_code_block():
                    yield from self._end_of_input()
        yield from self._end_of_input()

    def _scan(self, line: Line) -> Iterator[Item]:
        text, number = line.text, self._source.number
        position = self._pass_quote(text, 0) if self._opener else 0
        taken = 0  # What precedes this is in the buffer, or is no part of a statement.
        expansions = 0
        while True:
            buffer, nesting = self._buffer, self._buffer.nesting
            if not buffer.has_sql and not self._opener:
                floor, position = position, _end(_BLANK, text, position)
                if _begins_sql(text, position):
                    buffer.line, buffer.has_sql = buffer.line or number, True
                    taken = line.blank_start(floor, position)
            wants_words = nesting.wants_words and not nesting.parentheses
            match = (_NEXT_EVENT if wants_words else _NEXT_EVENT_BUT_WORDS).match(text, position)
            assert match
            event, position = match.lastgroup, match.end()
            if event is None:
                break
            start = match.start(event)
            if event == "word":
                nesting.add_word(match[event].lower(), number)
            elif event == "open":
                nesting.parentheses.append(number)
            elif event == "close":
                del nesting.parentheses[-1:]
            elif event == "quote":
                self._opener, self._opened_at = match[event], number
                position = self._pass_quote(text, position)
            elif event == "semicolon":
                if not nesting.parentheses and not nesting.blocks:
                    self._take(line, taken, start)
                    yield from self._send(None, ";")
            elif event == "meta":
                self._take(line, taken, start)
                command, position = meta.scan_meta(text, start)
                yield from self._meta(command, line.written(start, position).strip())
                taken = position = position + 2 * text.startswith("\\\\", position)
            elif event == "escape":
                if match[event] == "\\;" and not nesting.parentheses and not nesting.blocks:
                    nesting.end_command()
            elif event == "variable":
                if (value := self._inlined_value(match[event][1:], expansions)) is not None:
                    line.replace(start, position, value)
                    text, position, expansions = line.text, start, expansions + 1
                    if not buffer.text and taken == start:
                        buffer.line, buffer.has_sql = 0, False
            else:
                if event == "block":
                    self._opener, self._opened_at, self._comment_depth = "/*", number, 1
                    position = self._pass_quote(text, position)
                if mark := self._mark(line, start, position):
                    yield from self._emit(mark)
        if self._buffer.has_sql:
            self._buffer.add(text[taken:] + "\n", line.written(taken, len(text)) + "\n")

    def _take(self, line: Line, start: int, end: int) -> None:
        if self._buffer.has_sql:
            self._buffer.add(line.text[start:end], line.written(start, end))

    def _pass_quote(self, text: str, position: int) -> int:
        if self._opener == "/*":
            end, self._comment_depth = lex.comment_end(text, position, self._comment_depth)
            closed = not self._comment_depth
        else:
            end = lex.quote_end(text, position, self._opener, self._session.standard_strings)
            closed = end >= 0
        if closed:
            self._opener = ""
        return end if closed else len(text)

    def _mark(self, line: Line, start: int, end: int) -> Mark | None:
        mark = parse_mark(line.text[start:end], line.written(start, end), self._source.where)
        if mark and self._buffer.line:
            hint = f"End the statement that began on line {self._buffer.line} with a semicolon."
            raise BadInput("mark inside a statement", hint=hint, where=mark.where)
        return mark

    def _inlined_value(self, name: str, expansions: int) -> str | None:
        """psql scans a variable's value too, so one such as `select 1;` is put in its place."""
        value = self._session.guesses.get(name)
        if value is None or self._session.skipped or not moves_statement_end(value):
            return None
        if name not in self._session.values or expansions >= _MOST_EXPANSIONS:
            raise BadInput(
                f"cannot tell where the statement that uses :{name} ends",
                detail="Its value depends on an \\if, or on itself.",
                hint="Keep semicolons, backslashes and unpaired quotes out of the value.",
                where=self._source.where,
            )
        self._session.budget.spend_chars(len(value), self._source.path, self._source.number)
        return value

    def _meta(self, command: Meta, written: str) -> Iterator[Item]:
        buffer, name, source = self._buffer, command.name, self._source
        skipped = self._session.skipped
        if skipped and name not in _KEPT_WHEN_SKIPPED:
            return
        if self._check and not skipped:
            self._check(command, source.where)
        if self._session.overrides(name, command.argument):
            return
        if name in meta.SENDERS and (command.argument or name != "parse"):
            yield from self._send(command, "")
            return
        if name == "quit" and not buffer.branches:
            yield from self._end_of_input()
            buffer = self._buffer
        if name in ("elif", "else", "endif") and skipped is Skipped.ALWAYS and not buffer.branches:
            buffer = self._buffer = Buffer()  # `\if false` may hold any text.
        if name == "if" and len(self._session.blocks) >= MAX_IF_DEPTH:
            message = f"\\if is nested over {MAX_IF_DEPTH} deep"
            raise BadInput(message, hint="Check for a missing \\endif.", where=source.where)
        self._last_sent.follow_meta(name, command.argument)
        self._session.follow_meta(name, command.argument)
        if name == "reset" and not buffer.branches:
            self._buffer = Buffer()
        elif name in meta.BINDERS or (buffer.line and _stays_inside(name, buffer)):
            self._embed(command, written, skipped)
        else:
            reads_data = name == "copy" and meta.copy_source(command.argument) == "stdin"
            statement = Statement(
                *("meta", command.text, source.path, source.number),
                *(name, meta.category(name), written, command.argument),
                data=source.copy_data(1) if reads_data else None,
            )
            if name in ("if", "elif", "else"):
                self._held.append(statement)
            else:
                yield from self._emit(statement)

    def _embed(self, command: Meta, written: str, skipped: Skipped) -> None:
        buffer, name, number = self._buffer, command.name, self._source.number
        if name in _NEEDS_OWN_TURN:
            raise self._tangled(f"\\{name} in an \\if inside a statement")
        if name == "if":
            buffer.begin_if(number, buffer.nesting.copy())
        elif name in meta.CONDITIONALS:
            if not buffer.branches:
                self._adopt_held_if()
            buffer.end_branch(name, may_run=not skipped)
        buffer.add_meta(command, written, number)

    def _adopt_held_if(self) -> None:
        """Makes the `\\if` of `\\if :x EXPLAIN \\endif SELECT ...` part of the statement."""
        buffer = self._buffer
        while self._held:
            held = self._held.pop()
            buffer.text.insert(0, held.text + "\n")
            buffer.written.insert(0, held.template + "\n")
            if held.command == "if":
                buffer.line = held.line
                buffer.begin_if(held.line, Nesting())
                return
        raise self._tangled("statement runs past the end of its \\if branch")

    def _tangled(self, message: str) -> BadInput:
        return BadInput(
            message,
            detail=f"The statement began on line {self._buffer.line}.",
            hint="Write whole statements, each with its semicolon, in each branch.",
            where=self._source.where,
        )

    def _send(self, sender: Meta | None, ending: str) -> Iterator[Item]:
        buffer, source = self._buffer, self._source
        if buffer.branches:
            raise self._tangled("statement ends in an \\if that began inside it")
        is_bare = not buffer.has_sql and "bind_named" not in buffer.metas
        if sender and is_bare and not self._session.skipped:
            previous = self._last_sent.recall(sender.name, source.where)
            self._session.budget.spend_chars(
                sum(map(len, previous.text)), source.path, source.number
            )
            buffer.repeat(previous, source.number)
        self._buffer = Buffer()
        if not buffer.line:
            self._last_sent.follow_sql(buffer, None)
            return
        statement = buffer.finish(source.path, self._session, sender, ending)
        buffer.nesting.end_command()
        if buffer.nesting.copies:
            statement = replace(statement, data=source.copy_data(buffer.nesting.copies))
        self._last_sent.follow_sql(buffer, statement)
        self._session.follow_sql(statement)
        yield from self._emit(statement)

    def _emit(self, item: Item) -> Iterator[Item]:
        self._session.budget.spend_statement(self._source.path, self._source.number)
        if self._held:
            held, self._held = self._held, []
            yield from held
        yield item

    def _end_of_input(self) -> Iterator[Item]:
        self._buffer.check_closed(self._source.path, self._opener, self._opened_at)
        if self._buffer.line:
            yield from self._send(None, "\n;")
        yield from self._held
        self._held = []


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _begins_sql(text: str, position: int) -> bool:
    if text.startswith(("/*+", "\\;", "\\:"), position):  # The first is a planner hint.
        return True
    return position < len(text) and not text.startswith(("--", "/*", "\\", ";"), position)


def _stays_inside(name: str, buffer: Buffer) -> bool:
    """Whether a meta-command in the middle of a statement cannot simply run before it."""
    if buffer.branches or name in meta.CONDITIONALS or name in ("print", "write"):
        return True
    return name in ("set", "unset", "getenv") and any(":" in text for text in buffer.text)
