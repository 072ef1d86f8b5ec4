"""What each command does. Each imports what it needs when it runs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, get_args

import click

from aloof.cli.flags import Command, Flag, denial, describe, given
from aloof.cli.outputs import Outputs, json_flag, output_flag, result_flags, verbose_flag
from aloof.cli.watcher import reporting
from aloof.errors import AloofError
from aloof.runtime.options import declared_options, pick
from aloof.runtime.version import VERSION


def _section(title: str, *kinds: type, without: Collection[str] = ()) -> list[click.Option]:
    fields = declared_options(*kinds)
    kept = (field for name, field in fields.items() if name not in without)
    return [flag for field in kept for flag in (Flag(field, title), *denial(field, title))]


def _method_flags(taken: Collection[str]) -> list[click.Option]:
    """One flag for each name, with what it means to each method that has it."""
    from aloof.methods import METHODS

    flags = []
    for name in declared_options(*METHODS.values()):
        if name in taken:
            continue
        fields = {method: declared_options(kind).get(name) for method, kind in METHODS.items()}
        meanings: dict[str, list[str]] = {}
        for method, field in fields.items():
            if field:
                meanings.setdefault(describe(field), []).append(method)
        text = " ".join(f"({', '.join(methods)}) {said}" for said, methods in meanings.items())
        # The widest annotation parses every method's values.
        widest = max(filter(None, fields.values()), key=lambda field: len(get_args(field.type)))
        section = "Options of single methods"
        flags += [Flag(widest, section, text), *denial(widest, section)]
    return flags


def _storage_flags() -> list[click.Option]:
    from aloof.partitioned.backends import StorageOptions

    return _section("Tables larger than memory", StorageOptions, without=["client"])


def _detect_flags() -> list[click.Option]:
    from aloof.engine.settings import SearchSettings
    from aloof.model.distance import DistanceOptions
    from aloof.model.known import ReviewOptions
    from aloof.model.options import RowOptions
    from aloof.stats.thresholds import Cut
    from aloof.table import TableOptions

    common = [
        *_section("Options", ReviewOptions),
        *_section("The cut (one at most; by default the method's own, which may flag none)", Cut),
        *_section("Comparing rows", RowOptions, DistanceOptions),
        *_section("Reading the table", TableOptions),
        *_section("Searching", SearchSettings),
        *_storage_flags(),
    ]
    return common + _method_flags(taken={flag.name for flag in common})


def _score_flags() -> list[click.Option]:
    from aloof.engine.settings import SearchSettings
    from aloof.model.known import ReviewOptions
    from aloof.model.score import FROZEN_OPTIONS
    from aloof.stats.thresholds import Cut
    from aloof.table import TableOptions

    return [
        *_section("Options", ReviewOptions),
        *_section("Another cut than the model's (one at most)", Cut),
        *_section("Reading the table", TableOptions, without=FROZEN_OPTIONS),
        *_section("Searching", SearchSettings),
        *_storage_flags(),
    ]


def _top_flags() -> list[click.Option]:
    from aloof.engine.settings import SearchSettings
    from aloof.methods import TOP
    from aloof.model.distance import DistanceOptions
    from aloof.model.options import RowOptions
    from aloof.table import TableOptions

    return [
        *_section("Comparing rows", TOP, RowOptions, DistanceOptions, without=["n"]),
        *_section("Reading the table", TableOptions),
        *_section("Searching", SearchSettings),
        *_storage_flags(),
    ]


def _inspect_flags() -> list[click.Option]:
    from aloof.table import TableOptions

    return _section("Reading the table", TableOptions)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, message="aloof %(version)s")
def aloof() -> None:
    """Find the odd rows in a table. Start with: aloof detect FILE"""


@aloof.command(cls=Command, flags=_detect_flags)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--method", metavar="NAME", help="How to score rows; `aloof methods` lists them.")
@result_flags
@click.option("--save", metavar="MODEL", help="Save a model for `aloof score`. It contains rows.")
def detect(files: Sequence[str], **flags: Any) -> int:
    """Find what is wrong in a table.

    FILE is CSV, TSV, Excel, Parquet, Arrow, JSON Lines, ARFF or .npy; - is standard input. Several
    files, or a folder of them, are one table.
    """
    from aloof.model import fit

    outputs = Outputs.take_from(flags)
    inputs = [*files, *filter(None, [flags["edges"]])]
    outputs.check(inputs, flags["known"], on_cluster=bool(flags["scheduler"]))
    with reporting():
        run = fit.detect(_as_data(files), uses=outputs.uses, **given(flags))
        outputs.write(run)
        return outputs.show_and_judge(run, files)


@aloof.command(cls=Command, flags=_score_flags)
@click.argument("model")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@result_flags
@click.option(
    "--update",
    is_flag=True,
    help="Then, unless a gate fails, append the unflagged rows, fit again, and replace MODEL.",
)
@click.option(
    "--keep-last",
    type=click.IntRange(min=2),
    metavar="N",
    help="With --update, keep only so many of the latest rows.",
)
@click.option("--keep-flagged", is_flag=True, help="With --update, append the flagged rows too.")
def score(
    model: str,
    files: Sequence[str],
    update: bool,
    keep_last: int | None,
    keep_flagged: bool,
    **flags: Any,
) -> int:
    """Score a new table with a saved model."""
    from aloof.model.p_values import under_cut
    from aloof.model.public import Model, load_fitted
    from aloof.model.score import FILE_OPTIONS, score_data
    from aloof.model.update import updated
    from aloof.stats.thresholds import Cut

    if (keep_last or keep_flagged) and not update:
        raise AloofError(
            "needs-update", "`keep_last` and `keep_flagged` steer an update. Give `update` as well."
        )
    outputs = Outputs.take_from(flags)
    outputs.check([*files, model], flags["known"], on_cluster=bool(flags["scheduler"]))
    options = given(flags)
    cut = given(vars(pick(Cut, options)))
    reading = {name: value for name, value in options.items() if name in FILE_OPTIONS}
    search = {name: options[name] for name in options.keys() - reading.keys() - cut.keys()}
    with reporting():
        fitted = load_fitted(model, **search)
        run = score_data(fitted, _as_data(files), **reading)
        run = under_cut(run, Cut(**cut) if cut else None)
        # Before anything is written, so that a refusal leaves all as it was.
        is_learned = update and not outputs.gate.failures(run)
        newer = updated(fitted, run, keep_last, keep_flagged) if is_learned else None
        outputs.write(run)
        if newer:
            Model(newer).save(model)
        return replace(outputs, save=model if newer else None).show_and_judge(run, files)


@aloof.command(cls=Command, flags=_top_flags)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-n", "--n", type=int, default=10, help="How many rows to find. Default: 10.")
@output_flag
@verbose_flag
@json_flag
def top(files: Sequence[str], **flags: Any) -> int:
    """List the rows farthest from their k-th neighbour.

    The answer is knn's, but most rows are dismissed unmeasured, and score 0. The numbers of a .npy
    file are taken as they are; other tables are scaled as for `aloof detect`.
    """
    from aloof.model.top import find_top

    outputs = replace(Outputs.take_from(flags), show=flags["n"])
    outputs.check(files, None, on_cluster=bool(flags["scheduler"]))
    with reporting():
        run = find_top(_as_data(files), **given(flags))
        outputs.write(run)
        return outputs.show_and_judge(run, files)


@aloof.command(cls=Command, flags=_inspect_flags)
@click.argument("file")
@json_flag
def inspect(file: str, as_json: bool, **options: Any) -> None:
    """Show how a file is read, and each column's role."""
    from aloof.cli.display import show_table
    from aloof.table import TableOptions, read_table

    with reporting():
        table = read_table(file, TableOptions(**given(options)))
    show_table(table, file, as_json)


@aloof.command()
@json_flag
def methods(as_json: bool) -> None:
    """List the methods: what each finds, and what it costs."""
    from aloof.cli.display import show_methods

    show_methods(as_json)


def _as_data(files: Sequence[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else list(files)
