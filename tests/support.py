"""Helpers for tests that drive the real program."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from pgweigh.model import Round
from pgweigh.report.advice import advice

PGWEIGH = [sys.executable, "-m", "pgweigh"]


def command(*arguments, **keywords):
    argv = [*PGWEIGH, *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, check=False, **keywords)


def start(*arguments, **keywords):
    argv = [*PGWEIGH, *map(str, arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, stdout=pipe, stderr=pipe, text=True, **keywords)


def may_mount():
    argv = ["unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/dev/shm"]
    return os.geteuid() == 0 and subprocess.run(argv, capture_output=True).returncode == 0


def wait_for(condition, seconds=300):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "the condition never came true"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def _dask(*arguments, **environment):
    argv = [Path(sys.executable).with_name("dask"), *map(str, arguments), "--host", "127.0.0.1"]
    argv += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(argv, env={**os.environ, **environment}) as child:
        try:
            yield child
        finally:
            child.kill()


@contextlib.contextmanager
def dask_scheduler(folder):
    """Gives its address."""
    contact = folder / "scheduler.json"
    with _dask("scheduler", "--port", 0, "--scheduler-file", contact):
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        yield json.loads(contact.read_text())["address"]


def dask_worker(address, folder, **environment):
    return _dask("worker", address, "--no-nanny", "--local-directory", folder, **environment)


def descendants(process, containing=""):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            if containing in " ".join(child.cmdline()):
                found.append(child)
        except psutil.Error:
            pass
    return found


def survivors(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append((process.status(), process.cmdline()))
    return found


def wait_until_gone(processes, seconds=60):
    assert processes
    end = time.monotonic() + seconds
    while left := survivors(processes):
        assert time.monotonic() < end, f"still there: {left}"
        time.sleep(0.05)


def steps(run):
    return [result.step for result in run.results]


def executions(run):
    return {s.executions for r in run.data.records if isinstance(r, Round) for s in r.samples}


def all_notes(run):
    return " ".join(" ".join([run.report("text"), *advice(run.analysis, run.directory)]).split())
