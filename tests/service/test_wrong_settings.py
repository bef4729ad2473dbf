"""A database or storage that will not do is refused at the start, in one line."""

import os

import psycopg
import pytest

from curverig_common.errors import CurverigError
from curverig_server.storage.database import connect
from tests.support.processes import free_port
from tests.support.service import empty_database


def refusal(start_server, **settings):
    with pytest.raises(CurverigError) as raised:
        start_server(**settings)
    [line] = str(raised.value).splitlines()
    return line


@pytest.mark.parametrize(
    "url",
    ["", "mysql://127.0.0.1/x", "no address", "postgresql://127.0.0.1:port/x", "postgresql:///x?port=x"],
)
def test_a_malformed_address(url):
    with pytest.raises(CurverigError, match="must look like postgresql://"):
        connect(url)


def test_an_address_that_leads_to_no_database(start_server, cluster):
    for url, cause in [
        (f"postgresql://127.0.0.1:{free_port()}/x", "Connection refused"),
        (cluster.url.replace("curverig:", "curverig:x"), "password authentication failed"),
        (f"{cluster.url}_absent", "does not exist"),
        (f"{cluster.url}?ssl=true", 'invalid connection option "ssl"'),
    ]:
        assert cause in refusal(start_server, database_url=url)


def test_a_database_of_a_later_release(server, start_server):
    server.sql("UPDATE alembic_version SET version_num = '9999'")
    assert "a later release" in refusal(start_server)


def test_another_programs_database_is_left_alone(start_server, cluster):
    with empty_database(cluster) as url, psycopg.connect(url, autocommit=True) as other:
        other.execute("CREATE TABLE jobs (title text)")
        assert 'relation "jobs" already exists' in refusal(start_server, database_url=url)
        assert other.execute("SELECT relname FROM pg_stat_user_tables").fetchall() == [("jobs",)]


def test_a_user_that_lacks_rights(start_server, cluster):
    with empty_database(cluster) as url, psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE USER guest PASSWORD 'guest'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        as_guest = f"postgresql://guest:guest@{url.partition('@')[2]}"
        assert "permission denied" in refusal(start_server, database_url=as_guest)
        admin.execute(
            f"ALTER DATABASE {admin.info.dbname} OWNER TO guest; GRANT ALL ON SCHEMA public TO guest"
        )
        assert "needs CREATEROLE" in refusal(start_server, database_url=as_guest, reporting_password="secret")


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_cannot_hold_every_label(start_server, cluster, encoding):
    with empty_database(cluster, f"ENCODING {encoding} TEMPLATE template0") as url:
        assert f"encoding is {encoding}" in refusal(start_server, database_url=url)


def test_storage_that_is_no_writable_folder(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert "cannot make the storage folder" in refusal(start_server, storage="file")
    assert "a folder, or s3://" in refusal(start_server, storage="gs://bucket")
    (tmp_path / "locked").mkdir(mode=0o500)
    if os.geteuid() == 0:  # Root may write anywhere.
        monkeypatch.setattr(os, "access", lambda path, *_, **__: path != tmp_path / "locked")
    assert "is not writable" in refusal(start_server, storage="locked")
