"""A place for strangers' code, made with bubblewrap.

Its root directory is a folder of the job's. Of the machine it sees only programs and libraries.
Under root, everything in it runs as the servers' user, so that root's rights never get in.
"""

from __future__ import annotations

import contextlib
import functools
import getpass
import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pgweigh import process
from pgweigh.builds.cache import make_directory
from pgweigh.builds.recipe import FIND_LIBRARIES, default_compiler, search_path
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput

_SCRATCH = "/pgweigh-scratch"
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg")
_OF_ETC = ("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "os-release")
_TOOLS = ("meson", "ninja", "make", "bison", "flex", "perl", "m4", "as", "ld", "c++", "git", "perf")
_VARIABLES = ("PATH", "CC", "LD_LIBRARY_PATH", "PERL5LIB", "PYTHONHOME", *FIND_LIBRARIES)
_PACKAGE = Path(__file__).parents[2]


@functools.cache
def require_sandbox() -> None:
    """Raises BadInput if this machine cannot give one."""
    without = "To run the code without a sandbox, with all your rights, give --no-sandbox."
    if not shutil.which("bwrap"):
        hint = f'Install the package "bubblewrap". {without}'
        raise BadInput("strangers' code needs a sandbox, and bwrap was not found", hint=hint)
    with tempfile.TemporaryDirectory() as folder:
        root, scratch = (make_directory(Path(folder, name)) for name in ("root", "scratch"))
        argv = python_in_sandbox(["-c", "import pgweigh, psutil"], root, scratch)
        finished = process.run(argv, check=False, deadline=Deadline(120))
    if finished.status:
        raise BadInput(
            "strangers' code needs a sandbox, and this machine gives none",
            process.tail(finished.errors),
            'The package "bubblewrap" must be 0.5 or later and allowed to make namespaces, which '
            f"a container or AppArmor may forbid. {without}",
        )


def python_in_sandbox(
    arguments: list[str],
    root: Path,
    scratch: Path,
    shown: Collection[Path] = (),
    env: Mapping[str, str] | None = None,
) -> list[str]:
    """The command. It may write to `root` and `scratch`, and read what is `shown`."""
    user = process.server_user() or process.User(getpass.getuser(), os.getuid(), os.getgid())
    make_directory(root / "tmp")
    accounts = make_directory(root / "etc")
    (accounts / "passwd").write_text(f"{user.name}:x:{user.uid}:{user.gid}::/tmp:/bin/sh\n")
    (accounts / "group").write_text(f"{user.name}:x:{user.gid}:\n")
    (accounts / "hosts").write_text("127.0.0.1 localhost\n")
    sites = [path for path in sys.path if path.endswith("-packages")]
    variables = {
        **{name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "HOME": "/tmp",
        "LC_ALL": "C",
        "PGWEIGH_SCRATCH": _SCRATCH,
        **(env or {}),
        "PYTHONPATH": os.pathsep.join([str(_PACKAGE.parent), *sites]),
    }
    # Bubblewrap's own process is in the sandbox too, and its environment could be read there.
    argv: list[str | Path] = ["env", "-i", *(f"{n}={value}" for n, value in variables.items())]
    argv += [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--new-session"]
    argv += [f"--unshare-{each}" for each in ("net", "pid", "ipc", "uts")]
    argv += ["--bind", root, "/", "--bind", scratch, _SCRATCH, "--chdir", "/", "--proc", "/proc"]
    argv += ["--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
    for path in root.glob("dev/shm/*"):
        argv += ["--bind", path, "/" / path.relative_to(root)]
    for path in _outermost({*_system(), *map(Path, sites), *shown}):
        if path.is_symlink() and len(path.parts) == 2:
            argv += ["--symlink", path.readlink(), path]
        else:
            make_directory(root / path.parent.relative_to("/"))
            argv += ["--ro-bind", path, path]
    if process.server_user():
        give_away(root, scratch)
        argv += ["--cap-drop", "ALL"]
        argv += (
            word for c in ("SETUID", "SETGID", "SETPCAP") for word in ("--cap-add", f"CAP_{c}")
        )
        argv += ["setpriv", f"--reuid={user.uid}", f"--regid={user.gid}", "--clear-groups"]
        argv += ["--inh-caps=-all", "--bounding-set=-all", "--no-new-privs"]
    return [*map(str, argv), sys.executable, "-X", "utf8", "-P", *arguments]


def give_away(*folders: Path) -> None:
    """To the sandbox's user. It may be done only while no stranger's code has run there."""
    for folder in folders:
        process.give_to_server_user(folder)


def _system() -> Iterator[Path]:
    """The system's software, pgweigh with its Python, and the tools wherever they are installed."""
    yield from (Path("/sys"), _PACKAGE, Path(sysconfig.get_path("stdlib")))
    yield from (Path("/etc", name) for name in _OF_ETC)
    prefixes = set(map(Path, ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)))
    for name in (sys.executable, default_compiler(), *_TOOLS):
        path = Path(shutil.which(name, path=search_path()) or "/usr/bin/env")
        with contextlib.suppress(OSError):  # at the end of its links
            while True:
                yield path
                prefixes.add(path.parent.parent)
                path = Path(os.path.normpath(path.parent / path.readlink()))
    # A home's `bin` and `share` are the user's own.
    prefixes -= {Path.home(), Path.home() / ".local"} - {Path("/")}
    yield from (prefix / part for prefix in prefixes for part in _PARTS)


def _outermost(paths: set[Path]) -> list[Path]:
    present = set(filter(os.path.exists, paths))
    return sorted(path for path in present if present.isdisjoint(path.parents))
