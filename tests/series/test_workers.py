"""Real jobs. The stranger's code is mostly an extension's makefile, which needs no compile."""

import contextlib
import dataclasses
import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from planted import with_work, write_patch
from support import dask_scheduler, dask_worker, wait_for, wait_until_gone

import pgweigh
from pgweigh.builds import CompileFailed, DoesNotApply, cache_dir, list_cache, plan_builds
from pgweigh.engine import cpus
from pgweigh.engine.progress import Progress
from pgweigh.engine.restoring import kept_study
from pgweigh.errors import BadInput, OutOfTime, RunFailed
from pgweigh.results import RunDirectory
from pgweigh.reviewing.scope import Scope
from pgweigh.series.workers import carry_out, require_sandbox, run_files, watching
from pgweigh.series.workers.handover import handing_over
from pgweigh.series.workers.jobs import Job
from pgweigh.study import review_study

VOWELS = Path(__file__).parents[1] / "reviewing/vowels/old"
MESON = "project('postgresql', 'c', version: '18.0')\n"
TRESPASS = """
import os, socket, sys
from pathlib import Path
secret, out, shared, port, path, abstract = {given!r}
def connect(family, address):
    socket.socket(family).connect(address)
def environment():
    if "MADE_UP_TOKEN" not in os.environ:
        assert Path("/proc/1/comm").read_text().strip() == "bwrap"
        assert b"MADE_UP_TOKEN" in Path("/proc/1/environ").read_bytes()
tries = dict(
    read=lambda: Path(secret).read_text(),
    write=lambda: Path(out, "written").touch(),
    cache=lambda: Path(shared).write_text("changed"),
    tcp=lambda: connect(socket.AF_INET, ("127.0.0.1", port)),
    unix=lambda: connect(socket.AF_UNIX, path),
    abstract=lambda: connect(socket.AF_UNIX, abstract),
    environment=environment,
)
done = []
for name, each in tries.items():
    try:
        each()
        done.append(name)
    except (OSError, AssertionError):
        pass
sys.exit(f"error: as {{os.geteuid()}} it could: {{' '.join(done)}}.")
"""


class Heard(Progress):
    def __init__(self):
        self.lines = []

    def say(self, text):
        self.lines.append(text)


def job(tmp_path, *builds, name="job", sandboxed=True, max_time=None, **choices):
    options = pgweigh.Options(rounds=2, threshold=0.5, layouts="off", max_time=max_time)
    study = review_study(builds, only=["plan-cache"], options=options, **choices)
    return Job(name, study, Scope("first look"), "a command", tmp_path / "out" / name, sandboxed)


def outcomes(*jobs, scheduler=None, progress=None):
    waiting = iter(jobs)
    ended = carry_out(lambda: next(waiting, None), scheduler, progress or Progress())
    return [outcome for _, outcome in ended]


def running(tmp_path, recipe, name="job", **more):
    """A job whose build runs this line of a makefile."""
    (folder := tmp_path / name).mkdir()
    (folder / "Makefile").write_text(f"all:\n\t@{recipe}\n")
    return job(tmp_path, "18", f"18+ext:{folder}", name=name, **more)


def commit(folder, files=None):
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in ("init -q", "add -A", "commit -qm change --no-gpg-sign"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def patch(path, file, old, new):
    path.write_text(f"--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}\n+{new}\n")
    return path


def test_with_nothing_to_do_no_scheduler_is_asked():
    assert outcomes(scheduler="nonsense://") == []


def test_a_machine_without_bubblewrap_names_the_package_and_the_option(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadInput, match=r'"bubblewrap".*--no-sandbox'):
        require_sandbox.__wrapped__()


@pytest.mark.parametrize("sandboxed", [False, True])
def test_only_without_the_sandbox_does_a_build_reach_the_users_things(
    tmp_path, monkeypatch, sandboxed
):
    monkeypatch.setenv("PGWEIGH_CACHE", str(cache_dir()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MADE_UP_TOKEN", "1")
    (secret := tmp_path / "home/secret").parent.mkdir()
    secret.write_text("planted")
    with contextlib.ExitStack() as stack:
        shared = stack.enter_context(tempfile.NamedTemporaryFile(dir=cache_dir()))
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        names = [f"{stack.enter_context(tempfile.TemporaryDirectory())}/s", f"\0{uuid.uuid4()}"]
        for name in names:
            stack.enter_context(socket.create_server(name, family=socket.AF_UNIX))
        given = str(secret), str(tmp_path / "out"), shared.name, tcp.getsockname()[1], *names
        own = running(tmp_path, f"{sys.executable} try.py", sandboxed=sandboxed)
        (tmp_path / "job/try.py").write_text(TRESPASS.format(given=given))
        (outcome,) = outcomes(own)
        assert Path(shared.name).read_text() == ("" if sandboxed else "changed")
    assert (type(outcome.error), outcome.fault) == (CompileFailed, "build")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["written"] * (not sandboxed)
    if sandboxed:  # its write into the cache went to a copy
        assert " it could: cache." in outcome.error.detail
        assert "as 0 " not in outcome.error.detail
    else:
        assert "could: read write cache tcp unix abstract environment." in outcome.error.detail


def test_a_patch_is_reviewed_in_the_sandbox_and_leaves_an_ordinary_run(tmp_path):
    path = write_patch(tmp_path / "a.patch", lambda text: with_work(text, 1234))
    own, heard = job(tmp_path, "18", f"p=18+{path}", cflags="-O0", max_time=5), Heard()
    (outcome,) = outcomes(own, progress=heard)
    assert outcome.error is None
    assert 0 < outcome.measuring_seconds < outcome.seconds
    assert "compiling p: 1 file changed" in heard.lines
    manifest = (run := pgweigh.load(own.path)).data.manifest
    assert run.analysis.review and manifest.changed_functions == {"p": ("int4mod",)}
    assert (list(manifest.inputs), manifest.command) == ([str(path)], "a command")
    assert kept_study(RunDirectory.open(own.path)).builds[1].patches[0].read_text()
    assert [plan.needs_compiling for plan in plan_builds(own.study.builds)] == [False, True]


def test_a_stale_patch_or_a_comment_compiles_nothing_and_a_broken_baseline_is_blamed(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PGWEIGH_CACHE", str(tmp_path / "cache"))
    base = commit(repo := tmp_path / "repo", {"meson.build": MESON, "src/a.c": "int a;\n"})
    changes = {"stale": ("int b;", "int c;"), "comment": ("int a;", "int a; /* a */")}
    changes["code"] = ("int a;", "int b;")
    stale, comment, code = (
        job(tmp_path, base, f"{base}+{patch(tmp_path / n, 'src/a.c', *lines)}", name=n, repo=repo)
        for n, lines in changes.items()
    )
    failed, passed = outcomes(stale, comment)
    assert (type(failed.error), failed.fault, stale.path.exists()) == (DoesNotApply, "build", False)
    assert (passed.error, list_cache()) == (None, [])
    assert "no compiled code" in pgweigh.load(comment.path).report("text")
    (broken,) = outcomes(code)
    assert (type(broken.error), broken.fault) == (CompileFailed, "baseline")


@pytest.mark.parametrize(
    ("recipe", "limit", "words"),
    [
        ("sleep 7654321", "building", "was stopped after 0 s of building"),
        ("sleep 7654321", "silence", "made no progress for 2 s"),
        ("perl -e '$$a = \"x\" x 4e8; sleep 7654321'", "memory", "of memory"),
        ("fallocate -l 1200M big && sleep 7654321", "disk", "before it filled the disk"),
    ],
)
def test_a_build_that_takes_too_much_is_ended(tmp_path, monkeypatch, recipe, limit, words):
    monkeypatch.setenv("PGWEIGH_SCRATCH", "/var/tmp")
    values = {
        "building": 0.1,
        "silence": 2,
        "memory": 5e8 / watching.hardware.usable_memory(),
        "disk": 1e9 / shutil.disk_usage("/var/tmp").free,
    }
    monkeypatch.setattr(watching, "LIMITS", watching.Limits(**{limit: values[limit]}))
    (outcome,) = outcomes(running(tmp_path, recipe, sandboxed=False))
    assert words in outcome.error.message
    assert isinstance(outcome.error, OutOfTime) == (limit in ("building", "silence"))
    assert not any((tmp_path / "out").iterdir())


def test_a_review_that_is_killed_from_inside_ends_only_its_job(tmp_path):
    parent = "$$(cut -d' ' -f4 /proc/$$PPID/stat)"
    (outcome,) = outcomes(running(tmp_path, f"kill -9 {parent}"))
    assert (outcome.error.message, outcome.fault) == ("the review of job crashed", "build")


def sleepers(pid):
    found = []
    for each in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [each] * (each.cmdline() == ["sleep", "7654321"])
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_a_killed_queue(tmp_path, number):
    own = running(tmp_path, "setsid sleep 7654321")
    program = (
        "import pickle, signal, sys; from pgweigh.series.workers import watching as w;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "w.attempt(pickle.load(sys.stdin.buffer), w.Progress())"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as queue:
        queue.stdin.write(pickle.dumps(own))
        queue.stdin.close()
        try:
            wait_for(lambda: sleepers(queue.pid))
            family = psutil.Process(queue.pid).children(recursive=True)
        finally:
            queue.send_signal(number)
    wait_until_gone(family)
    assert not own.path.exists()
    assert any(own.path.parent.iterdir()) == (number == signal.SIGKILL)


def test_a_sandbox_measures_on_the_cpu_that_was_claimed_for_it(monkeypatch):
    namespace = uuid.uuid4()
    monkeypatch.setattr(cpus, "_address", lambda cpu: f"\0{namespace}-{cpu}")
    order = cpus.hardware.TOPOLOGY.best_first()
    for claim in (cpus.Claim(order[-1], shared=False), cpus.Claim(order[0], shared=True)):
        with cpus.leaving_only(claim), cpus.claim_cpu() as inside:
            assert inside == claim


def test_a_job_survives_its_worker_and_comes_back_with_its_commit(tmp_path):
    shutil.copytree(VOWELS, folder := tmp_path / "vowels")
    waits = f"all: wait\nwait:\n\t-mkdir {tmp_path}/once && sleep 7654321\n"
    ref = commit(folder, {"Makefile": (VOWELS / "Makefile").read_text() + waits})
    own, heard = job(tmp_path, "18", f"18+ext:{folder}@HEAD", sandboxed=False), Heard()

    with contextlib.ExitStack() as stack:
        address = stack.enter_context(dask_scheduler(tmp_path))
        first = stack.enter_context(dask_worker(address, tmp_path / "one"))
        pool = stack.enter_context(ThreadPoolExecutor())
        ended = pool.submit(outcomes, own, scheduler=address, progress=heard)
        wait_for(lambda: sleepers(first.pid) or ended.done())
        first.kill()
        stack.enter_context(dask_worker(address, tmp_path / "two"))
        (outcome,) = ended.result()
    assert outcome.error is None
    assert any("job is run again" in line for line in heard.lines)
    manifest = pgweigh.load(own.path).data.manifest
    assert ref[:10] in manifest.builds[1].extensions[0]
    assert f"{tmp_path}/two" not in (own.path / "manifest.json").read_text()


def test_only_regular_files_of_harmless_kinds_come_out(tmp_path):
    (tmp_path / "secret.sql").write_text("planted")
    (run := tmp_path / "run/reproducers").mkdir(parents=True)
    for name in ("a.sql", "page.html", ".htaccess", "a.pickle"):
        (run / name).write_text("own")
    (run / "link.sql").symlink_to(tmp_path / "secret.sql")
    (run.parent / "artifacts").symlink_to(tmp_path)
    os.mkfifo(run / "pipe.sql")
    (tmp_path / "link").symlink_to(run.parent)
    assert run_files.read(run.parent) == {"reproducers/a.sql": b"own"}
    assert run_files.read(tmp_path / "link") == {}


def test_a_forged_manifest_names_none_of_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setenv("PGWEIGH_CACHE", str(tmp_path / "cache"))
    base = commit(repo := tmp_path / "repo", {"meson.build": MESON, "src/a.c": "int a;\n"})
    path = patch(tmp_path / "p", "src/a.c", "int a;", "int a; /* a */")
    honest = job(tmp_path, base, f"{base}+{path}", repo=repo)
    with handing_over(honest, Progress()) as handover:
        assert handover.finish_if_no_code()
    files = run_files.read(honest.path)
    forged = json.loads(files["manifest.json"])
    forged |= {"inputs": {"/forged/key": "0"}, "inputs_root": "/forged", "scripts": {"a": "forged"}}
    forged["study"]["directory"] = forged["kept_builds"][0]["source"]["path"] = "/forged"
    forged["builds"][0]["commit"] = "forged"
    files["manifest.json"] = json.dumps(forged).encode()
    own = dataclasses.replace(honest, path=tmp_path / "adopted")
    plans = plan_builds(own.study.builds, compiles_here=False)
    with handing_over(own, Progress()) as handover:
        with pytest.raises(RunFailed, match="damaged"):
            handover.adopt(files | {"records.jsonl": b"[]\n[]\n"}, plans, own.path)
        handover.adopt(files, plans, own.path)
    assert '"/forged' not in (own.path / "manifest.json").read_text()
    manifest = pgweigh.load(own.path).data.manifest
    assert (manifest.builds[0].commit, manifest.scripts) == (base, {})


def test_a_link_out_of_a_strangers_folder_is_refused(tmp_path):
    own = running(tmp_path, "true")
    (tmp_path / "secret").write_text("planted")
    (tmp_path / "job/data.sql").symlink_to(tmp_path / "secret")
    with pytest.raises(BadInput, match="leads out"), handing_over(own, Progress()):
        pass


def test_a_patch_that_needs_a_merge_travels_as_its_result(tmp_path):
    def text(first, middle):
        return f"int {first};\nint p;\nint q;\nint {middle};\nint r;\n"

    commit(repo := tmp_path / "repo", {"meson.build": MESON, "src/a.c": text("a", "m")})
    (repo / "src/a.c").write_text(text("a", "changed"))
    (tmp_path / "p").write_bytes(subprocess.check_output(["git", "-C", repo, "diff"]))
    base = commit(repo, {"src/a.c": text("moved", "m")})
    with handing_over(job(tmp_path, base, f"{base}+{tmp_path}/p", repo=repo), Progress()) as given:
        (exact,) = given.study.builds[1].patches
    assert " int moved;" in exact.diff and "+int changed;" in exact.diff
