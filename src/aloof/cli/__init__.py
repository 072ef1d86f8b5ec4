"""The `aloof` command.

- `commands`  what each command does
- `compile`   the command that fills the compile cache; `example` writes the tutorial's tables
- `flags`     flags from the dataclasses that declare the options
- `outputs`   where a result goes; `gate` gives it an exit status
- `summary`   the findings for a reader, with the help of `display`
- `watcher`   progress and warnings, on standard error

Numba, Polars and Rich are imported only by the commands that need them, so help comes at once.
"""

import gc
import io
import json
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from itertools import pairwise

import click

from aloof.cli.commands import aloof
from aloof.cli.compile import compile_kernels
from aloof.cli.example import example
from aloof.cli.flags import for_terminal
from aloof.errors import AloofError
from aloof.messages import Message

PIPE_CLOSED = 1
BAD_INPUT = 2
INTERRUPTED = 130  # 128 and the number of the signal, as shells report it

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

aloof.add_command(compile_kernels)
aloof.add_command(example)


class _Stopped(KeyboardInterrupt):
    """A signal to end, such as `docker stop` or `timeout` sends. It unwinds as Ctrl-C does."""


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
    raise _Stopped(number)


def main() -> int:
    """The entry point of a process that does nothing else."""
    # The libraries' many long-lived objects would be searched for cycles again and again while
    # they are imported, and once more at exit. That is a large part of a short run.
    gc.set_threshold(500_000)
    # BLAS's threads would spin for a tenth of a second once NumPy is imported, and hold a core.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has every column's letters.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _stop)
    _warm_up_reader(sys.argv[1:])
    try:
        status = run()
        if status > 128:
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
    """A workbook's helper process starts while this one imports Numba, and so costs no time."""
    for before, name in pairwise(arguments):
        if name.lower().endswith(_WORKBOOKS) and before not in ("-o", "--output"):
            from aloof.table.read.subprocess_reader import warm_up

            warm_up("aloof.table.read.excel_worker")


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        # On Windows, click would take the name data[1].csv for a pattern that means data1.csv.
        status = aloof.main(
            arguments, prog_name="aloof", standalone_mode=False, windows_expand_args=False
        )
        return status or 0
    except click.ClickException as error:
        error.show()
        if os.path.isfile(name := getattr(error, "command_name", "")):  # noqa: PTH113
            click.echo(f"To find its odd rows: aloof detect {shlex.quote(name)}", err=True)
        return _refuse(Message("usage", "{why}", why=error.format_message()), arguments, shown=True)
    except AloofError as error:
        return _refuse(error.message, arguments)
    except MemoryError:
        cure = Message("out-of-memory", "Out of memory. Use fewer rows, columns or neighbours.")
        return _refuse(cure, arguments)
    except (click.Abort, KeyboardInterrupt) as error:
        cause = error.__cause__ if isinstance(error, click.Abort) else error
        if isinstance(cause, EOFError):  # click takes this for Ctrl-D, but aloof asks nothing.
            text = "Cannot go on, as some data ended early: {why}."
            return _refuse(Message("ended-early", text, why=str(cause)), arguments)
        click.echo("Interrupted.", err=True)
        return 128 + cause.args[0] if isinstance(cause, _Stopped) else INTERRUPTED


def _refuse(message: Message, arguments: Sequence[str] | None, shown: bool = False) -> int:
    """A program that asked for JSON gets the error as JSON too."""
    if not shown:
        click.echo(f"Error: {for_terminal(message)}", err=True)
    if "--json" in (sys.argv[1:] if arguments is None else arguments):
        found = message.to_json()
        click.echo(json.dumps({"error": found["text"], "code": found["code"]}, indent=2))
    return BAD_INPUT
