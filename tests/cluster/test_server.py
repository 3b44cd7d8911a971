import os
import pwd
import stat

import psutil
import pytest
from support import may_mount

from pgweigh import process
from pgweigh.cluster import Psql, Server, Workspace, init_datadir
from pgweigh.deadline import Deadline
from pgweigh.engine.cpus import claim_cpu


def test_only_the_servers_user_can_reach_its_socket_and_data(server):
    for directory in (server.socket_directory, server.datadir):
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    with Psql(server.build, server) as psql:
        assert psql.ask_value("show listen_addresses") == ""
    assert psutil.Process(server.pid).uids().effective != 0


def test_another_local_user_cannot_connect(server):
    if os.geteuid() != 0:
        assert server.workspace.path.stat().st_mode & 0o077 == 0
        return
    stranger = process.User("stranger", 54321, 54321)
    attempt = process.run(
        [server.build.program("psql"), "-Xc", "select 1"],
        env={**server.build.env, **server.client_environment()},
        user=stranger,
        check=False,
    )
    assert attempt.status != 0
    assert "Permission denied" in attempt.errors


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's servers run as nobody")
def test_another_program_that_runs_as_nobody_reaches_neither_data_nor_socket(server):
    account = pwd.getpwnam("nobody")
    other = process.User("nobody", account.pw_uid, account.pw_gid)
    environment = {**server.build.env, **server.client_environment()}
    for argv in (
        ["cat", server.datadir / "PG_VERSION"],
        ["cat", f"/proc/{server.pid}/cwd/PG_VERSION"],
        [server.build.program("psql"), "-Xc", "select 1"],
    ):
        process.run(argv, env=environment, user=process.server_user())
        attempt = process.run(argv, env=environment, user=other, check=False)
        assert attempt.status != 0
        assert "Permission denied" in attempt.errors


@pytest.mark.skipif(not may_mount(), reason="it needs the right to mount")
def test_a_servers_shared_memory_is_hidden_from_its_users_other_programs(server, monkeypatch):
    monkeypatch.setenv("PGWEIGH_SCRATCH", "/var/tmp")
    with Workspace() as workspace:
        init_datadir(server.build, data := workspace.server_directory("data"), checksums=False)
        with Server(server.build, data, workspace, {}, Deadline()) as own:
            own.start()
            with Psql(own.build, own) as psql:
                segments = {row[0] for row in psql.ask("select pg_ls_dir('/dev/shm')")}
            assert segments
            assert segments.isdisjoint(os.listdir("/dev/shm"))  # noqa: PTH208


def test_the_users_own_client_settings_are_ignored(server, tmp_path, monkeypatch):
    (tmp_path / ".psqlrc").write_text("\\connect template1\n")
    (tmp_path / ".pg_service.conf").write_text(f"[elsewhere]\nhost={tmp_path}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PGSERVICE", "elsewhere")
    monkeypatch.setenv("PGHOST", str(tmp_path))
    monkeypatch.setenv("PGOPTIONS", "-c work_mem=77MB")
    with Psql(server.build, server) as psql:
        answer = psql.ask("select current_database(), current_setting('work_mem')")
    assert answer == [["postgres", "4MB"]]


def test_a_workspace_in_use_is_not_taken_for_a_leftover():
    with Workspace() as first:
        with Workspace() as second:
            assert first.path.exists()
        assert not second.path.exists()


def test_two_runs_get_different_cpus_or_know_that_they_share():
    with claim_cpu() as first, claim_cpu() as second:
        assert first.cpu != second.cpu or first.shared or second.shared
