"""psql's query buffer: a statement while it is being read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script.classify import Traits, classify
from pgweigh.script.meta import BINDERS, Meta
from pgweigh.script.session import Session
from pgweigh.script.statement import Category, Statement
from pgweigh.script.tokens import SPACES, respaced, solid_tokens, trim

_PLAIN_SENDERS = (";", "g", "gx", "gset")
_SENDER_CATEGORIES = {"gexec": Category.WORK, "parse": Category.OTHER, "gdesc": Category.OTHER}


@dataclass(slots=True)
class Nesting:
    """What keeps a semicolon from ending the statement."""

    parentheses: list[int] = field(default_factory=list)
    """The line of each open one."""
    blocks: list[int] = field(default_factory=list)
    """The line of each open BEGIN or CASE in a routine's body."""
    words: list[str] = field(default_factory=list)
    """The first few outside parentheses."""
    in_routine: bool = False
    wants_words: bool = True
    copies: int = 0

    def copy(self) -> Nesting:
        return replace(
            self, parentheses=self.parentheses[:], blocks=self.blocks[:], words=self.words[:]
        )

    def add_word(self, word: str, line: int) -> None:
        words = self.words
        if self.in_routine:
            if word == "begin" or (word == "case" and self.blocks):
                self.blocks.append(line)
            elif word == "end" and self.blocks:
                self.blocks.pop()
            return
        words.append(word)
        if words[0] == "create":
            self.in_routine = word in ("function", "procedure") and len(words) in (2, 4)
            self.wants_words = self.in_routine or words[1:] in ([], ["or"], ["or", "replace"])
        else:
            self.wants_words = words[0] == "copy" and len(words) < 8

    def end_command(self) -> None:
        words = self.words
        if words[:1] == ["copy"] and "from" in words[:-1]:
            self.copies += words[words.index("from") + 1] in ("stdin", "stdout")
        self.words, self.in_routine, self.wants_words = [], False, True


@dataclass
class InnerIf:
    """An `\\if` that is open inside a statement."""

    line: int
    before: Nesting
    after: Nesting
    """As the latest branch that may run left it."""


class Buffer:
    def __init__(self) -> None:
        self.line = 0
        """Where it began; 0 while it is empty."""
        self.text: list[str] = []
        self.written: list[str] = []
        self.nesting = Nesting()
        self.metas: list[str] = []
        """The names of the meta-commands that are part of its text."""
        self.branches: list[InnerIf] = []
        self.has_sql = False

    def add(self, text: str, written: str) -> None:
        self.text.append(text)
        self.written.append(written)

    def add_meta(self, command: Meta, written: str, line: int) -> None:
        self.line = self.line or line
        self.metas.append(command.name)
        self.add(f"\n{command.text}\n", f"\n{written}\n")

    def begin_if(self, line: int, before: Nesting) -> None:
        self.branches.append(InnerIf(line, before, before))

    def end_branch(self, name: str, may_run: bool) -> None:
        branch = self.branches[-1]
        if may_run:
            branch.after = self.nesting
        self.nesting = self.branches.pop().after if name == "endif" else branch.before.copy()

    def repeat(self, previous: Buffer, line: int) -> None:
        """Takes up the statement sent last, without the parameters bound to it."""
        if not previous.has_sql:
            return
        for text, written in zip(previous.text, previous.written, strict=True):
            if not text.startswith("\n\\bind"):
                self.add(text, written)
        self.metas += [name for name in previous.metas if name not in BINDERS]
        self.line, self.has_sql = line, True
        self.nesting.copies = previous.nesting.copies

    def check_closed(self, path: Path, opener: str = "", opened_at: int = 0) -> None:
        """At the end of input. `opener` began a quote or comment that is still open."""
        what = {"/": "comment", "$": "dollar quote"}.get(opener[:1], "quote")
        closer = {"/": "*/ (comments nest)", "$": opener}.get(opener[:1], opener[-1:])
        for lines, name, hint in (
            ([opened_at] if opener else [], what, closer),
            ([branch.line for branch in self.branches], "\\if", "\\endif"),
            (self.nesting.parentheses, "parenthesis", ")"),
            (self.nesting.blocks, "BEGIN in a routine's body", "END"),
            ([self.line] if BINDERS.intersection(self.metas) else [], "\\bind", "\\g"),
        ):
            if lines:
                began = f"The statement began on line {self.line}."
                raise BadInput(
                    f"unclosed {name}",
                    detail=began if 0 < self.line < lines[0] else None,
                    hint=f"Close it with {hint}.",
                    where=f"{path}:{lines[0]}",
                )

    def finish(self, path: Path, session: Session, sender: Meta | None, ending: str) -> Statement:
        """`ending` is the terminator's text, unless `sender` sends the statement."""
        strings = session.standard_strings
        body = trim("".join(self.text).lstrip(SPACES), strings)
        written = body if self.written == self.text else "".join(self.written).strip()
        traits = self._classify(body, session)
        if not body.isascii():
            has_code = traits.command in ("DO", "CREATE")
            written = respaced(written, strings, has_code)
            if (plain := respaced(body, strings, has_code)) != body:
                session.note("replaced non-breaking spaces", f"{path}:{self.line}")
                body, traits = plain, self._classify(plain, session)
        terminator = sender.name if sender else ";"
        if sender:
            ending = " " + sender.text
        if self.metas and not ending.startswith("\n"):
            ending = "\n" + ending.lstrip()
        explainable = terminator in _PLAIN_SENDERS and not self.metas
        return Statement(
            kind="sql",
            text=body + ending,
            path=path,
            line=self.line,
            command=traits.command,
            category=_SENDER_CATEGORIES.get(terminator, traits.category),
            template=written,
            body=body,
            terminator=terminator,
            changes=traits.changes,
            settings_reset=traits.resets,
            explain_from=traits.explain_from if explainable else None,
            standard_strings=strings,
        )

    def _classify(self, body: str, session: Session) -> Traits:
        if "bind_named" in self.metas:
            return Traits("EXECUTE", Category.QUERY)
        if body.startswith(":"):
            name = next(solid_tokens(body)).text[1:]
            if name in session.guesses:
                expanded = session.guesses[name] + body[len(name) + 1 :]
                traits = classify(expanded.lstrip(), session.standard_strings)
                return traits._replace(explain_from=0 if traits.explain_from == 0 else None)
        return classify(body, session.standard_strings)
