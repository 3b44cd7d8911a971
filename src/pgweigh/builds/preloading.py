"""Which modules do their work only if the server loads them at its start."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pgweigh.builds.build import Build
from pgweigh.builds.installation import modules_of

_SHARED = "shared_preload_libraries"
_SETTINGS = (_SHARED, "session_preload_libraries", "local_preload_libraries")
_AT_START = re.compile(
    rb"(?:process_shared_preload_libraries_in_progress|RegisterBackgroundWorker"
    rb"|RegisterCustomRmgr|RequestAddinShmemSpace|shmem_(?:request|startup)_hook)\0"
)
_HOOK = re.compile(rb"(?<=\0)(?!shmem_)(?:\w+_hook(?:_str)?|Register(?:Sub)?XactCallback)\0")
_LOAD = re.compile(r"\bload\s+'([^']+)'", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class ByHand:
    """The modules whose loading a study controls itself, perhaps to measure what it costs."""

    in_settings: frozenset[str] = frozenset()
    in_scripts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, settings: Iterable[Mapping[str, str]], scripts: Iterable[str]) -> ByHand:
        lists = (each[name] for each in settings for name in _SETTINGS if name in each)
        return cls(
            frozenset(_stem(name) for names in lists for name in names.split(",")),
            frozenset(_stem(name) for text in scripts for name in _LOAD.findall(text)),
        )


def to_preload(build: Build, extensions: Iterable[str], by_hand: ByHand) -> list[str]:
    """Of the modules that users added to a build, and those of the `extensions` that it has."""
    own = [file for file in build.added_files if file.suffix == ".so"]
    modules = dict.fromkeys([*own, *modules_of(build.prefix, list(extensions))])
    if by_hand.in_settings.issuperset(file.stem for file in modules):
        return []
    server, found = build.program("postgres").read_bytes(), []
    scripts = b"".join(
        f.read_bytes() for f in build.added_files if f.suffix in (".control", ".sql")
    )
    for file in modules:
        code = file.read_bytes()
        at_start = bool(_AT_START.search(code))
        hooks = any(name in server for name in _HOOK.findall(code))
        if file in own:
            nothing_loads_it = file.stem.encode() not in scripts
            wanted = at_start or (
                (hooks or nothing_loads_it) and file.stem not in by_hand.in_scripts
            )
        else:  # pg_prewarm, say, works without the background worker that preloading starts
            wanted = at_start and hooks
        if wanted and b"_PG_init\0" in code and file.stem not in by_hand.in_settings:
            found.append(file.stem)
    return found


def with_preloads(settings: Mapping[str, str], modules: Iterable[str]) -> dict[str, str]:
    if not (names := list(modules)):
        return dict(settings)
    return {**settings, _SHARED: ",".join(filter(None, [settings.get(_SHARED), *names]))}


def _stem(name: str) -> str:
    return Path(name.strip(" '\"")).name.removesuffix(".so")
