"""Makes text fit to publish: no local path, host name or password."""

from __future__ import annotations

import dataclasses
import os
import re
import socket
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pgweigh.passwords import Passwords

T = TypeVar("T")

_SYSTEM = ("/usr/", "/bin/", "/lib/", "/lib64/", "/etc/", "/proc/", "/sys/", "/dev/null")
_NAME = r"[^\s/'\"`,;:@+()<>|\\\u2018\u2019]+"
_IN_THE_TREE = re.compile(
    r".*/((?:src/(?:backend|include|common|port|bin|interfaces|pl|test|fe_utils)|contrib)/.*)"
)
_ADDRESS = re.compile(r"(--scheduler[ =]|\b(?:tcp|tls|ucx|wss?)://)[^\s'\",;)]+")
_COMMON_WORDS = {"", "localhost", "postgres", "postgresql", "master", "main", "server", "build"}
"""A host of such a name gives nothing away, and the word has other uses."""
_VERBATIM = ("sql", "script", "scripts", "title", "titles", "step", "steps", "plans", "explained")
_UNSHOWN = ("observations", "stacks", "baseline_stacks", "study", "kept_builds", "inputs")


class Censor:
    def __init__(self, directories: Iterable[str | PurePath], hosts: Iterable[str] = ()) -> None:
        """Any absolute path of this machine is found. `directories` may also be gone, or odd."""
        own = (Path.home(), os.environ.get("PGWEIGH_CACHE", ""), os.environ.get("XDG_CACHE_HOME"))
        paths = {PurePath(each) for each in (*own, *set(directories)) if each}
        self._known = {
            str(folder)
            for path in paths
            for folder in (path, *path.parents)
            if folder.is_absolute() and folder.name
        }
        # The general pattern finds all but those with spaces or the like.
        odd = (name for name in self._known if not re.fullmatch(f"(?:/{_NAME})+", name))
        starts = [*map(re.escape, sorted(odd, key=len, reverse=True)), f"/{_NAME}"]
        before = r"(?:(?<![\w./*}$<])|(?<=-[IL])|(?<=file://))"
        self._path = re.compile(rf"{before}(?:~\w*|\.\.)?(?:{'|'.join(starts)})(?:/+{_NAME})*")
        names = {name for host in (socket.gethostname(), *hosts) for name in _forms(host)}
        choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        self._host = re.compile(rf"(?<![\w./-])(?:{choices})(?:\.[a-z][\w-]+)*(?![\w/-])")
        self._host_address = re.compile(rf"(host=|@|://)(?:{choices})(?:\.[\w-]+)*(?![\w-])")
        self._passwords = Passwords()

    def prose(self, text: str) -> str:
        """For errors, notes and commands."""
        text = _ADDRESS.sub(r"\1ADDRESS", self._passwords.masked(text))
        text = self._path.sub(lambda found: self._short(found[0]), text)
        return self._host.sub("HOST", self._host_address.sub(r"\1HOST", text))

    def verbatim(self, text: str) -> str:
        """For SQL and subjects, where `/root/a` may be an XPath and a host's name a table's."""

        def if_known(found: re.Match[str]) -> str:
            top = "/".join(found[0].split("/")[:3])
            is_known = top.count("/") > 1 and any(
                f"{k}/".startswith(f"{top}/") for k in self._known
            )
            return self._short(found[0]) if is_known else found[0]

        text = self._passwords.masked(text)
        text = self._path.sub(if_known, text) if "/" in text else text
        return self._host_address.sub(r"\1HOST", text)

    def throughout(self, value: T) -> T:
        """A copy of a dataclass, with every text censored."""
        censored: T = self._walk(value, False)
        return censored

    def _walk(self, value: Any, verbatim: bool) -> Any:
        if isinstance(value, str):
            return self.verbatim(value) if verbatim else self.prose(value)
        if isinstance(value, dict):
            return {self._walk(k, verbatim): self._walk(v, verbatim) for k, v in value.items()}
        if type(value) in (tuple, list):
            return type(value)(self._walk(each, verbatim) for each in value)
        if not dataclasses.is_dataclass(value) or isinstance(value, type):
            return value
        names = (field.name for field in dataclasses.fields(value) if field.name not in _UNSHOWN)
        fields = {name: self._walk(getattr(value, name), name in _VERBATIM) for name in names}
        return dataclasses.replace(value, **fields)

    def _short(self, path: str) -> str:
        """Its part within PostgreSQL's tree, or else its last component."""
        if path.startswith("/"):
            top = "/" + path.split("/")[1]
            is_local = top in self._known or os.path.isdir(top)  # noqa: PTH112
            is_ours = any(k.count("/") > 2 and path.startswith(k) for k in self._known)
            if not is_local or path == top or (path.startswith(_SYSTEM) and not is_ours):
                return path
        if within := _IN_THE_TREE.fullmatch(path):
            return within[1]
        is_a_home = PurePath(path) == Path.home() or PurePath(path).parent == PurePath("/home")
        return "..." if is_a_home else f".../{PurePath(path).name}"


def _forms(host: str) -> set[str]:
    first = host.partition(".")[0]
    return {host, host if first.isdigit() else first} - _COMMON_WORDS
