"""Compiling the module that writes down what each statement cost, for one build."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build, installation
from pgweigh.builds.cache import make_readable
from pgweigh.builds.extensions import add_xlocale_header, server_config
from pgweigh.builds.recipe import default_compiler, require_programs
from pgweigh.counting.objects import SOURCES, CannotCount
from pgweigh.errors import BadInput


def compile_module(build: Build, scratch: Path) -> Path:
    """Raises CannotCount."""
    try:
        config = server_config(build)
        require_programs([default_compiler()])
    except BadInput as error:
        raise CannotCount(error.message) from None
    folder = installation.new_directory(scratch, "module")
    headers = Path(config["INCLUDEDIR-SERVER"])
    add_xlocale_header(folder)
    tags = "".join(map(Path.read_text, headers.glob("nodes/node[st]*.h")))
    names = set(re.findall(r"^\tT_(\w+)\b", tags, re.MULTILINE))
    plans = re.findall(r"^} (\w+);", (headers / "nodes/plannodes.h").read_text(), re.MULTILINE)
    (folder / "node_names.h").write_text(
        "".join(f'[T_{n}] = "{n}",\n' for n in plans if n in names)
    )
    includes = [w for w in shlex.split(config["CPPFLAGS"]) if w.startswith("-I")]
    options = ["-O2", "-w", "-shared", "-fPIC", "-fno-strict-aliasing", "-D_GNU_SOURCE", "-pthread"]
    options += [f"-I{headers}", f"-I{config['INCLUDEDIR']}", f"-I{folder}", *includes]
    module = folder / "pgweigh_statements.so"
    argv: process.Argv = [default_compiler(), *options, SOURCES / "statements.c", "-o", module]
    if (finished := process.run(argv, check=False)).status:
        message = f'the module that counts does not compile against build "{build.name}"'
        raise CannotCount(message, process.tail(finished.errors))
    make_readable(folder)
    return module
