"""The command line, as far as it can go without a server."""

import os
import re
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from pgweigh.cli import main
from pgweigh.cli.progress import LiveProgress, PlainProgress

PGWEIGH = [sys.executable, "-m", "pgweigh"]


@pytest.fixture
def pgweigh(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PGWEIGH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "test.sql").write_text("select 1;\n")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def pgweigh(line):
        with pytest.raises(SystemExit) as caught:
            main(line.split())
        return caught.value.code, *capfd.readouterr()

    yield pgweigh
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("rnu", "No such command"),
        ("run", "nothing to run"),
        ("run test.sql", "no builds"),
        ("run tets.sql -b 18", 'Did you mean "test.sql"'),
        ("run /proc/self/fdinfo -b 18", "holds no .sql file"),
        ("run test.sql -b 18+gone.patch", "gone.patch"),
        ("run test.sql -b master --repo gone", 'repository "gone"'),
        ("run test.sql -b master --repo .", "as a git repository"),
        ("run test.sql -b 18 --round 3", "--rounds"),
        ("run test.sql -b 18 --rounds 0", "at least 1"),
        ("run test.sql -b 18 --seed -1", "--seed"),
        ("run test.sql -b 18 --max-time soon", "not a duration"),
        ("run test.sql -b 18 --max-time 0", "above zero"),
        ("run test.sql -b 18 --threshold 0.5", "percent sign"),
        ("run test.sql -b 18 --format pdf", "markdown"),
        ("run test.sql -b 18 --schedule fast", "alternate"),
        ("run test.sql -b 18 -c work_mem", "NAME=VALUE"),
        ("run test.sql -b 18 -c port=1", "cannot be changed"),
        ("run test.sql -b 18 -v n=1,2", "nothing uses"),
        ("run test.sql -b 18 -v n=1 -v n=2", "twice"),
        ("run test.sql -b 18 -m tps", "cannot give"),
        ("run test.sql -b 18 --preset full", "unknown preset"),
        ("check", "no builds"),
        ("check test.sql -b 18", "not a study file"),
        ("check -b 18 --check mutants", "needs arguments"),
        ("cache prune --max-size big", "not a size"),
    ],
)
def test_bad_input_exits_with_2_and_says_why_on_stderr(pgweigh, line, complaint):
    status, out, err = pgweigh(line)
    assert (status, out) == (2, "")
    assert complaint in err


def test_the_version_is_the_packages(pgweigh):
    assert pgweigh("--version") == (0, f"pgweigh {version('pgweigh')}\n", "")


def test_an_empty_cache_can_be_listed_and_pruned(pgweigh):
    assert pgweigh("cache list") == (0, "The cache is empty.\n", "")
    assert pgweigh("cache prune --all") == (0, "Freed 0 kB; 0 kB remain.\n", "")


def test_help_imports_nothing_heavy():
    argv = [sys.executable, "-X", "importtime", "-m", "pgweigh", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Compare builds" in done.stdout
    assert "typer" in imported
    assert not imported & {"rich", "pydantic", "scipy", "psycopg", "pgweigh.api"}


def test_a_closed_pipe_is_not_an_error():
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run([*PGWEIGH, "--version"], stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_full_disk_is_one_clear_message():
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = subprocess.run([*PGWEIGH, "--version"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 3
    assert done.stderr.startswith(b"error: standard output: no space left on device\nhint:")


def test_accents_in_an_ascii_locale_are_refused_with_the_remedy(tmp_path):
    (tmp_path / "clé.sql").write_text("select 1;")
    study = 'builds.a.source = "18"\nworkloads.w.script = "clé.sql"\nsweep."é" = [1]'
    (tmp_path / "study.toml").write_text(study, encoding="utf-8")
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([*PGWEIGH, "run", tmp_path], capture_output=True, env=env)
    assert done.returncode == 2
    assert re.search(rb"(?s)study.toml:\d: .*encoding is ascii.*PYTHONUTF8=1", done.stderr)
    done = subprocess.run(
        [*PGWEIGH, "run", tmp_path], capture_output=True, env=env | {"PYTHONUTF8": "1"}
    )
    assert 'study.toml:3: nothing uses the variable "é"' in done.stderr.decode()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_unwinds_the_stack_and_exits_with_130(number):
    program = f"""
import signal
from pgweigh.cli.app import app, main
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
@app.command()
def wait():
    try:
        signal.raise_signal({int(number)})
    finally:
        print("cleaned up")
main(["wait"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "cleaned up\n", "")


def test_a_log_gets_every_lasting_line_but_few_activities(capfd):
    progress = PlainProgress(clock=iter([0, 1, 20]).__next__)
    progress.status("round 1", None)
    progress.status("round 2", None)
    progress.say("built 18")
    progress.status("round 3", 300)
    assert capfd.readouterr().err == "round 1\nbuilt 18\nround 3 (about 5 min left)\n"


def test_a_log_names_an_activity_that_begins_just_after_another(capfd):
    """It may be the last line for minutes."""
    progress = PlainProgress(clock=lambda: 0)
    for text in ("[..] 2% of compiling", "[#.] 50% of compiling", "setting up", "setting up"):
        progress.status(text)
    assert capfd.readouterr().err == "[..] 2% of compiling\nsetting up\n"


def test_a_terminal_keeps_the_activity_on_one_line_below_the_lasting_ones(capfd):
    progress = LiveProgress()
    progress.status("a\nb" + "c" * 200, 30)
    progress.say("built 18")
    lasting, activity = capfd.readouterr().err.split("\r\x1b[K")[-1].split("\n")
    assert lasting == "built 18"
    assert activity.startswith("a bc")
    assert activity.endswith("(about 30 s left)")
    assert len(activity) < 80
