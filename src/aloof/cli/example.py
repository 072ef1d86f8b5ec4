"""`aloof example`: a generated table to try aloof on, wherever it is installed."""

from importlib import import_module

import click

from aloof.cli.flags import printable
from aloof.errors import AloofError
from aloof.runtime.atomic import as_path, atomic_path


@click.command()
@click.argument("name", type=click.Choice(["meters", "fleet"]))
@click.argument("file")
@click.option("--later", is_flag=True, help="The weeks that follow, for `aloof score`.")
def example(name: str, file: str, later: bool) -> None:
    """Write a generated CSV file with faults planted in it.

    meters is a table of daily readings, and fleet has hourly series of 24 meters.
    """
    if not file.lower().endswith(".csv"):
        raise AloofError("bad-destination", "An example is CSV. Give a name that ends in .csv.")
    # The tutorial's names, such as meters.csv, may well be those of a reader's own data.
    if as_path(file).exists():
        raise AloofError(
            "bad-destination",
            "{path} exists, and an example never replaces a file. Use another name.",
            path=file,
        )
    with atomic_path(file) as temporary:
        faults = import_module(f"aloof.examples.{name}").write_example(temporary, later)
    click.echo(f"Wrote {printable(file)}: generated data, with these faults planted in it:")
    for fault in faults:
        click.echo(f"  {fault}")
