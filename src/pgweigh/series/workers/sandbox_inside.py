"""The program in the sandbox. Once it has compiled anything, it is the stranger's."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import resource
import socket

from pgweigh import hardware
from pgweigh.builds.plan import pinned_sources
from pgweigh.builds.source_tree import Files
from pgweigh.confinement import Argument, Confinement, refusing
from pgweigh.engine.cpus import leaving_only
from pgweigh.errors import PgweighError, RunFailed
from pgweigh.reviewing import start_review
from pgweigh.series.workers import messages

_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)


def _confine() -> None:
    """Namespaces do not hide the user's keyring, nor a virtual machine's sockets to its host."""
    with contextlib.suppress(RunFailed):
        calls = {"socket": [Argument(0, family) for family in _FAMILIES], "keyctl": []}
        Confinement(refusing(calls)).apply_to_this_thread()
    processes = 4096 + 64 * hardware.usable_cpus()
    for kind, most in ((resource.RLIMIT_NPROC, processes), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError):  # it is lower already
            resource.setrlimit(kind, (most, most))


def main() -> None:
    _confine()
    relay = messages.Relay()
    study, scope, sources, claim, path = relay.ask("task")
    relay.run = path

    def fetch(number: int, files: Files) -> list[bytes]:
        return list(relay.ask("read", number, list(files)))

    for number, (source, tree) in enumerate(sources):
        pinned_sources[source] = dataclasses.replace(tree, fetch=functools.partial(fetch, number))
    try:
        with leaving_only(claim):
            start_review(study, path, relay, scope=scope)
    except PgweighError as error:
        relay.tell("failed", *messages.fields_of(error))
    else:
        relay.tell("done")
    os._exit(0)


if __name__ == "__main__":
    main()
