"""The `aloof` command.

- `commands`  what each command does
- `flags`     flags from the dataclasses that declare the options
- `display`   results for a reader
- `watcher`   progress and warnings, on standard error

Numba, Polars and Rich are imported only by the commands that need them, so help comes at once.
"""

import gc
import io
import os
import shlex
import sys
from collections.abc import Sequence
from itertools import pairwise

import click

from aloof.cli.commands import aloof
from aloof.cli.flags import for_terminal
from aloof.errors import AloofError

PIPE_CLOSED = 1
BAD_INPUT = 2
INTERRUPTED = 130

_ISOLATED_READERS = {
    **dict.fromkeys(["parquet", "arrow", "feather"], "polars"),
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "aloof.table.read.excel_worker"),
}


def main() -> int:
    """The entry point of a process that does nothing else."""
    # The libraries' many long-lived objects would be searched for cycles again and again while
    # they are imported, and once more at exit. That is a large part of a short run.
    gc.set_threshold(500_000)
    # BLAS's threads would spin for a tenth of a second once NumPy is imported, and hold a core.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has every column's letters.
    _warm_up_reader(sys.argv[1:])
    try:
        status = run()
        if status == INTERRUPTED:
            os._exit(status)  # A normal exit would wait for any thread that is still compiling.
        return status
    except OSError as error:
        # Python would try the rest of the output again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if "Broken pipe" in str(error):  # Polars raises it without its number.
            return PIPE_CLOSED
        click.echo(f"Error: Cannot go on: {error}.", err=True)
        return BAD_INPUT
    finally:
        if "triton" not in sys.modules:  # Triton reports its uncollected objects as leaks.
            gc.freeze()


def _warm_up_reader(arguments: list[str]) -> None:
    """A binary file's helper process starts while this one imports Numba, and so costs no time."""
    for before, name in pairwise(arguments):
        module = _ISOLATED_READERS.get(name.lower().rpartition(".")[2])
        if module and before not in ("-o", "--output"):
            from aloof.table.read.subprocess_reader import warm_up

            warm_up(module)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        return aloof.main(arguments, prog_name="aloof", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        if os.path.isfile(name := getattr(error, "command_name", "")):  # noqa: PTH113
            click.echo(f"To find its odd rows: aloof detect {shlex.quote(name)}", err=True)
        return BAD_INPUT
    except AloofError as error:
        click.echo(f"Error: {for_terminal(error)}", err=True)
        return BAD_INPUT
    except MemoryError:
        click.echo("Error: Out of memory. Use fewer rows, columns or neighbours.", err=True)
        return BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
