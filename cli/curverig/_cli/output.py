"""Results go to standard output and progress to standard error. Users' text is never read as markup."""

import json
from collections.abc import Container, Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means that a gate failed."""
        self.quiet = True
        raise BrokenPipeError


stdout = _Console(markup=False, emoji=False, highlight=False)
stderr = _Console(markup=False, emoji=False, highlight=False, stderr=True)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Container[str] = ()) -> None:
    """In a file or a pipe, a row stays on one line."""
    columns = (
        Column(name, justify="right" if name in numeric else "left", overflow="fold") for name in headings
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*map(Text, row))
    if not stdout.is_terminal:
        stdout.width = 10_000
    stdout.print(table)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))
