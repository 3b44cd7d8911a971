"""A tiny stand-in for PostgreSQL's source, so that the cache is tested with real compilers."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from pgweigh import builds
from pgweigh.study.build_model import BuildSpec, Source

MAIN = r"""#include <stdio.h>
#include <string.h>
#include "base.h"
int answer(void);
int main(int argc, char **argv)
{
	if (argc == 1)
		printf("%d\n", BASE + answer());
	else if (!strcmp(argv[1], "--version"))
		puts("postgres (PostgreSQL) 18.0");
	else
		puts(ASSERTIONS);
	return 0;
}
"""
SHARED = {
    ".gitignore": "*.o\n/src/backend/postgres\n",
    "src/include/base.h": "#define BASE 100\n",
    "src/backend/main.c": MAIN,
    "src/backend/answer.c": "int\nanswer(void)\n{\n\treturn 1;\n}\n",
    "src/backend/utils/misc/guc_tables.c": '{"work_mem", PGC_USERSET},\n{"DateStyle"},\n',
}
MESON = {
    "meson.build": """project('postgresql', 'c', version: '18.0')
add_project_arguments('-DASSERTIONS="@0@"'.format(get_option('cassert') ? 'on' : 'off'),
  language: 'c')
headers = include_directories('src/include')
subdir('src/backend')
""",
    "meson_options.txt": """option('cassert', type: 'boolean', value: false)
option('ssl', type: 'string')
option('zlib', type: 'feature')
option('icu', type: 'feature')
""",
    "src/backend/meson.build": "executable('postgres', 'main.c', 'answer.c',\n"
    "  include_directories: headers, install: true)\n",
}
MAKE = {
    "configure": "PACKAGE_VERSION='15.0'\n# Check whether --enable-cassert was given.\n",
    "Makefile": "all install:\n\t$(MAKE) -C src/backend $@\n",
    "contrib/Makefile": "all install:\n",
    "src/backend/Makefile": """CPPFLAGS = -I../include -DASSERTIONS='"off"'
all: postgres
main.o: ../include/base.h
postgres: main.o answer.o
\t$(CC) $^ -o $@
install:
\tinstall -D postgres $(DESTDIR)/pgweigh/pgsql/bin/postgres
""",
}


class Project:
    def __init__(self, root, files):
        self.root = root
        for name, text in files.items():
            self.write(name, text)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def replace(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        env = {**os.environ, "GIT_CONFIG_GLOBAL": "/dev/null"}
        command = ["git", *identity, "-C", self.root, *arguments]
        return subprocess.check_output(command, env=env).decode()

    def commit(self, subject="change"):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", subject)
        return self.git("rev-parse", "HEAD").strip()

    def spec(self, *patches, name="tiny", ref=None, **more):
        kind = "git" if ref else "tree"
        source = Source(kind=kind, text=ref or "tiny", path=self.root, ref=ref)
        return BuildSpec(name=name, source=source, patches=patches, **more)

    def source(self, *patches, **more):
        """The patched snapshot, with nothing compiled."""
        return builds.plan_builds([self.spec(*patches, **more)])[0].compiled.source

    def patch(self, name, file, old, new):
        before = (self.root / file).read_text()
        with tempfile.NamedTemporaryFile("w") as after:
            after.write(before.replace(old, new))
            after.flush()
            labels = ["--label", f"a/{file}", "--label", f"b/{file}"]
            argv = ["diff", "-u", *labels, self.root / file, after.name]
            (self.root.parent / name).write_bytes(subprocess.run(argv, capture_output=True).stdout)
        return self.root.parent / name


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PGWEIGH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def tiny(tmp_path, own_cache):
    return Project(tmp_path / "tiny trée", SHARED | MESON)


@pytest.fixture
def tiny_make(tmp_path, own_cache):
    return Project(tmp_path / "tiny-make", SHARED | MAKE)


@pytest.fixture
def scratch():
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        yield Path(directory)


@pytest.fixture
def output(scratch):
    """Builds a spec and gives the number that its stand-in server prints."""

    def build_and_run(spec, say=lambda _: None):
        with builds.open_builds(builds.plan_builds([spec]), scratch, say) as (build,):
            return int(subprocess.check_output([build.program("postgres")]))

    return build_and_run
