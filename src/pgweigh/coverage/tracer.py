"""Runs a build's own binaries with breakpoints, in servers that are never timed."""

from __future__ import annotations

import signal
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from pgweigh import process
from pgweigh.builds import installation
from pgweigh.builds.cache import make_readable
from pgweigh.builds.recipe import default_compiler
from pgweigh.cluster import Server, Workspace, procfs
from pgweigh.coverage.change import Site
from pgweigh.errors import RunFailed

_SITE = struct.Struct("=56sQ")


class Tracer:
    def __init__(self, sites: Mapping[str, Sequence[Site]], workspace: Workspace) -> None:
        """`sites` are by function."""
        self._workspace = workspace
        self._functions: dict[Site, set[str]] = defaultdict(set)
        for name, own in sites.items():
            for site in own:
                self._functions[site].add(name)
        self._library = installation.new_directory(workspace.path, "tracer") / "tracer.so"
        source = files(__package__).joinpath("tracer.c").read_bytes()
        options = ["-O2", "-shared", "-fPIC", "-xc", "-", "-ldl"]
        process.run([default_compiler(), *options, "-o", self._library], feed=source)
        make_readable(self._library.parent)

    def new_trace(self) -> Trace:
        path = self._workspace.server_directory("trace") / "sites"
        table = b"".join(_SITE.pack(name.encode(), address) for name, address in self._functions)
        path.write_bytes(table + bytes(len(self._functions) + 1))
        process.give_to_server_user(path)
        return Trace(self._library, path, list(self._functions.values()))


class Trace:
    """Of one server, which must run under `launcher`."""

    def __init__(self, library: Path, sites: Path, functions: Sequence[set[str]]) -> None:
        self.launcher = ["env", f"LD_PRELOAD={library}", f"PGWEIGH_SITES={sites}"]
        self._sites = sites
        self._functions = functions
        self._hits_at = _SITE.size * len(functions)

    def restart(self, server: Server) -> None:
        """Forget what has run so far."""
        with self._sites.open("r+b") as file:
            file.seek(self._hits_at)
            file.write(bytes(len(self._functions)))
        procfs.send(server.pids(), signal.SIGWINCH)

    def reached(self) -> set[str]:
        with self._sites.open("rb") as file:
            file.seek(self._hits_at)
            *hits, planted = file.read()
        if not planted:
            raise CannotTrace("breakpoints could not be set in the server")
        return {
            name for hit, names in zip(hits, self._functions, strict=True) if hit for name in names
        }


class CannotTrace(RunFailed):
    """The system forbids it, as SELinux may."""
