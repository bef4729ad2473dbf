"""A backup is a folder: the database as pg_dump writes it, the stored files, and last a manifest."""

import json
import os
import subprocess
from pathlib import Path

from sqlalchemy import Engine, inspect

from curverig_common.errors import CurverigError, InputError
from curverig_server.errors import NotFound
from curverig_server.postgres.programs import find_client
from curverig_server.storage.objects import Storage

_FORMAT = 1
_MANIFEST, _DUMP, _FILES = "backup.json", "database.dump", "storage"


def back_up(engine: Engine, storage: Storage, folder: Path) -> None:
    """Safe while the service runs: a file is stored before the database names it, so the dump goes first."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty")
    _run(engine, "pg_dump", "--format=custom", f"--file={folder / _DUMP}")
    for key, _ in storage.list(""):
        try:
            _, content = storage.stream(key)
        except NotFound:
            continue  # A checkpoint that has just been replaced.
        path = folder / _FILES / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(content)
    (folder / _MANIFEST).write_text(json.dumps({"format": _FORMAT}))


def restore(engine: Engine, storage: Storage, folder: Path) -> None:
    """Into an empty database only, and all of it or none."""
    try:
        known = json.loads((folder / _MANIFEST).read_bytes())["format"] == _FORMAT
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not a finished backup: it has no sound {_MANIFEST}") from None
    if not known:
        raise InputError(f"{folder} was written by a later release of curverig")
    if inspect(engine).get_table_names():
        raise InputError("the database is not empty: restore into a new one, or a new data folder")
    for path in (folder / _FILES).rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                storage.put(path.relative_to(folder / _FILES).as_posix(), file)
    flags = ["--single-transaction", "--no-owner", "--no-privileges"]
    _run(engine, "pg_restore", *flags, str((folder / _DUMP).absolute()))


def _run(engine: Engine, program: str, *arguments: str) -> None:
    assert engine.dialect.server_version_info
    client = find_client(program, int(engine.dialect.server_version_info[0]))
    # Anyone can read a command line, so the password goes apart.
    address = engine.url._replace(drivername="postgresql", password=None).render_as_string()
    environment = os.environ | ({"PGPASSWORD": engine.url.password} if engine.url.password else {})
    command = [str(client), "--no-password", f"--dbname={address}", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CurverigError(" ".join(done.stderr.split()))
