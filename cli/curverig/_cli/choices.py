"""An option that takes one of a few names."""

import click

from curverig_common.errors import unknown_name


class Choice(click.Choice[str]):
    """Suggests the nearest."""

    def get_invalid_choice_message(self, value: object, ctx: click.Context | None) -> str:
        return str(unknown_name("choice", str(value), self.choices))
