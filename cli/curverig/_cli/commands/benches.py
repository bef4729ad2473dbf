import click

from curverig._cli.listing import print_listing
from curverig._cli.output import json_option
from curverig_common.api.client import Client


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the benches that the server at CURVERIG_URL knows."""
    with Client.from_environment() as client:
        benches = client.read_json("GET", "/benches")
    print_listing(benches, "agent name board source tags state build problem", as_json)
