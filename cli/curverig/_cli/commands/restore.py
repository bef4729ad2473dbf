from pathlib import Path

import click

from curverig._cli.output import stderr
from curverig._cli.services import data_option, database_and_storage
from curverig_server.storage.backup import restore


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@data_option
def command(folder: Path, data: Path | None) -> None:
    """Put a backup into an empty database, or a new data folder. Its tokens stay good."""
    with database_and_storage(data) as (engine, storage):
        restore(engine, storage, folder)
    stderr.print("Restored.")
