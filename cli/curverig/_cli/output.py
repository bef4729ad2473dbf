"""Results go to standard output and progress to standard error. Users' text is never read as markup."""

import json

import click
from rich.console import Console


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means that a gate failed."""
        self.quiet = True
        raise BrokenPipeError


stdout = _Console(markup=False, emoji=False, highlight=False)
stderr = _Console(markup=False, emoji=False, highlight=False, stderr=True)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))
