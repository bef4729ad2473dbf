import os
import signal
import socket
import stat
import subprocess
import sys

import psycopg
import pytest

from curverig_common.errors import CurverigError
from curverig_server.postgres import programs
from curverig_server.postgres.cluster import PrivateCluster
from tests.support.service import eventually


def ask(cluster, statement):
    with psycopg.connect(cluster.url, autocommit=True) as connection:
        answer = connection.execute(statement)
        return answer.fetchone()[0] if answer.description else None


def postmaster(folder):
    return int((folder / "postgres/postmaster.pid").read_text().split()[0])


def test_a_long_path_with_spaces_in_a_private_home_keeps_its_data(tmp_path):
    home = tmp_path / "private home"
    home.mkdir(mode=0o700)
    folder = home / ("it's 100% long " * 10) / "data"
    with PrivateCluster(folder) as cluster:
        ask(cluster, "CREATE TABLE kept AS SELECT 42")
        assert ask(cluster, "SHOW listen_addresses") == "127.0.0.1"
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(cluster.url, password="wrong")
        with pytest.raises(CurverigError, match="another curverig is using"), PrivateCluster(folder):
            pass
        pid = postmaster(folder)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert "database system is shut down" in (folder / "postgres.log").read_text().splitlines()[-1]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home, folder / "postgres.password")] == [
        0o700,
        0o600,
    ]

    with PrivateCluster(folder) as cluster:
        assert ask(cluster, "TABLE kept") == 42
        os.kill(postmaster(folder), signal.SIGKILL)

        def recovered():
            cluster.restart_if_dead()
            try:
                return ask(cluster, "TABLE kept")
            except psycopg.OperationalError:
                return None

        assert eventually(recovered) == 42


def test_a_cluster_that_outlived_its_command_is_taken_back(tmp_path):
    script = (
        "import os, pathlib, sys; from curverig_server.postgres.cluster import PrivateCluster;"
        "cluster = PrivateCluster(pathlib.Path(sys.argv[1])).__enter__(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    orphan = postmaster(tmp_path)
    with PrivateCluster(tmp_path) as cluster:
        assert postmaster(tmp_path) != orphan
        assert ask(cluster, "SELECT 1") == 1


def test_data_of_a_version_that_is_not_installed_is_left_alone(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres/PG_VERSION").write_text("99\n")
    (tmp_path / "postgres.password").write_text("secret")
    with pytest.raises(CurverigError, match="made by PostgreSQL 99"), PrivateCluster(tmp_path):
        pass


@pytest.mark.parametrize("name", ["postgres/notes.txt", "postgres/PG_VERSION", "PG_VERSION"])
def test_another_programs_folder_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("9.6\n")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(CurverigError, match="is not a data folder of curverig"), PrivateCluster(tmp_path):
        pass
    assert sorted(tmp_path.rglob("*")) == before


def test_what_keeps_it_from_starting_is_named(tmp_path):
    def refusal(port=0):
        with pytest.raises(CurverigError) as raised, PrivateCluster(tmp_path, port):
            pass
        return str(raised.value)

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert refusal(port) == f"the database cannot listen on port {port}: Address already in use"
    (tmp_path / "postgres.password").write_text("another")
    assert "does not take the password in" in refusal()
    assert not (tmp_path / "postgres/postmaster.pid").exists()
    (tmp_path / "postgres/PG_VERSION").unlink()
    assert "is damaged" in refusal()


def test_missing_programs_say_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_folders", lambda *_: [tmp_path])
    with pytest.raises(CurverigError, match="install the package postgresql,"), PrivateCluster(tmp_path):
        pass
    with pytest.raises(CurverigError, match=r"pg_dump 15 or later .* install the package postgresql-client"):
        programs.find_client("pg_dump", 15)
