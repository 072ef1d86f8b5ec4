"""What each command does. Each imports what it needs when it runs."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, get_args

import click

from aloof import __version__
from aloof.cli.flags import Command, Flag, denial, describe, given
from aloof.cli.watcher import reporting
from aloof.errors import AloofError
from aloof.runtime.atomic import as_path
from aloof.runtime.options import declared_options, pick

if TYPE_CHECKING:
    from aloof.model.run import Run


def _section(title: str, *kinds: type, without: Collection[str] = ()) -> list[Flag]:
    fields = declared_options(*kinds)
    return [Flag(field, title) for name, field in fields.items() if name not in without]


def _method_flags(taken: Collection[str]) -> list[Flag]:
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


def _storage_flags() -> list[Flag]:
    from aloof.partitioned.backends import StorageOptions

    return _section("Tables larger than memory", StorageOptions, without=["client"])


def _detect_flags() -> list[Flag]:
    from aloof.engine.settings import SearchSettings
    from aloof.model.distance import DistanceOptions
    from aloof.model.options import RowOptions
    from aloof.stats.thresholds import Cut
    from aloof.table import TableOptions

    common = [
        *_section("The cut (one at most; by default the method's own, which may flag none)", Cut),
        *_section("Comparing rows", RowOptions, DistanceOptions),
        *_section("Reading the table", TableOptions),
        *_section("Searching", SearchSettings),
        *_storage_flags(),
    ]
    return common + _method_flags(taken={flag.name for flag in common})


def _score_flags() -> list[Flag]:
    from aloof.engine.settings import SearchSettings
    from aloof.model.score import FROZEN_OPTIONS
    from aloof.stats.thresholds import Cut
    from aloof.table import TableOptions

    return [
        *_section("Another cut than the model's (one at most)", Cut),
        *_section("Reading the table", TableOptions, without=FROZEN_OPTIONS),
        *_section("Searching", SearchSettings),
        *_storage_flags(),
    ]


def _top_flags() -> list[Flag]:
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


def _inspect_flags() -> list[Flag]:
    from aloof.table import TableOptions

    return _section("Reading the table", TableOptions)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write every row with its score, flag and reason. The extension picks the format; "
    "- is standard output.",
)


def result_options(command: Callable[..., None]) -> Callable[..., None]:
    """The flags that say where a result goes."""
    show = click.option(
        "--show",
        type=click.IntRange(min=0),
        default=10,
        metavar="N",
        help="How many of the oddest rows to list. Default: 10.",
    )
    report = click.option(
        "--report",
        metavar="FILE.html",
        help="Write one self-contained page with the finding, the reasons and plots.",
    )
    return output_option(report(show(json_option(command))))


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="aloof %(version)s")
def aloof() -> None:
    """Find the odd rows in a table. Start with: aloof detect FILE"""


@aloof.command(cls=Command, flags=_detect_flags)
@click.argument("file")
@click.option("--method", metavar="NAME", help="How to score rows; `aloof methods` lists them.")
@result_options
@click.option(
    "--save", metavar="MODEL", help="Save a model for `aloof score`. It contains the rows."
)
def detect(
    file: str,
    output: str | None,
    report: str | None,
    show: int,
    as_json: bool,
    save: str | None,
    **options: Any,
) -> None:
    """Find the odd rows in a table.

    FILE is CSV, TSV, Excel, Parquet, Arrow, JSON Lines, ARFF or .npy, or a folder of Parquet
    files; - is standard input.
    """
    from aloof.model import fit
    from aloof.model.public import Result

    inputs = [file, *filter(None, [options["edges"]])]
    _check_outputs(inputs, options, output, report, as_json, save)
    with reporting():
        uses = [use for use, path in (("model", save), ("report", report)) if path]
        run = fit.detect(file, uses=uses, **given(options))
        result = Result(run)
        if output:
            result.write(output)
        if report:
            result.report(report)
        if save:
            result.model.save(save)
    _show(run, file, show, as_json, output, report, save)


@aloof.command(cls=Command, flags=_score_flags)
@click.argument("model")
@click.argument("file")
@result_options
@click.option(
    "--update",
    is_flag=True,
    help="Then append the rows that are not flagged, fit again, and replace MODEL.",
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
    file: str,
    output: str | None,
    report: str | None,
    show: int,
    as_json: bool,
    update: bool,
    keep_last: int | None,
    keep_flagged: bool,
    **options: Any,
) -> None:
    """Score a new table with a saved model."""
    from aloof.model.public import Model, Result, load_fitted
    from aloof.model.score import FILE_OPTIONS, score_data
    from aloof.model.update import updated
    from aloof.stats.thresholds import Cut

    if (keep_last or keep_flagged) and not update:
        raise AloofError(
            "needs-update", "`keep_last` and `keep_flagged` steer an update. Give `update` as well."
        )
    _check_outputs([file, model], options, output, report, as_json, save=None)
    options = given(options)
    cut = given(vars(pick(Cut, options)))
    reading = {name: value for name, value in options.items() if name in FILE_OPTIONS}
    search = {name: options[name] for name in options.keys() - reading.keys() - cut.keys()}
    with reporting():
        run = score_data(
            load_fitted(model, **search), file, ["report"] if report else [], **reading
        )
        result = Result(run, Cut(**cut) if cut else None)
        # Before anything is written, so that a refusal leaves all as it was.
        newer = updated(run.model, result._run, keep_last, keep_flagged) if update else None
        run = result._run
        if output:
            result.write(output)
        if report:
            result.report(report)
        if newer:
            Model(newer).save(model)
    _show(run, file, show, as_json, output, report, model if update else None)


@aloof.command(cls=Command, flags=_top_flags)
@click.argument("file")
@click.option("-n", "--n", type=int, default=10, help="How many rows to find. Default: 10.")
@output_option
@json_option
def top(file: str, n: int, output: str | None, as_json: bool, **options: Any) -> None:
    """List the rows farthest from their k-th neighbour.

    The answer is knn's, but most rows are dismissed unmeasured, and score 0. The numbers of a .npy
    file are taken as they are; other tables are scaled as for `aloof detect`.
    """
    from aloof.model.top import find_top

    _check_outputs([file], options, output, None, as_json, save=None)
    with reporting():
        result = find_top(file, n=n, **given(options))
        if output:
            result.write(output)
    _show(result, file, n, as_json, output)


@aloof.command(cls=Command, flags=_inspect_flags)
@click.argument("file")
@json_option
def inspect(file: str, as_json: bool, **options: Any) -> None:
    """Show how a file is read, and each column's role."""
    from aloof.cli.display import show_table
    from aloof.table import TableOptions, read_table

    with reporting():
        table = read_table(file, TableOptions(**given(options)))
    show_table(table, file, as_json)


@aloof.command()
@json_option
def methods(as_json: bool) -> None:
    """List the methods: what each finds, and what it costs."""
    from aloof.cli.display import show_methods

    show_methods(as_json)


def _check_outputs(
    inputs: list[str],
    options: Mapping[str, Any],
    output: str | None,
    report: str | None,
    as_json: bool,
    save: str | None,
) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something."""
    from aloof.table import check_destination

    if output == "-" and as_json:
        raise AloofError("-o - and --json both use standard output. Give -o a file name.")
    if save == "-":
        raise AloofError("A model cannot go to standard output. Give --save a file name.")
    if output and save and _is_same(output, save):
        raise AloofError(f"-o and --save both name {save}. Use another name for one of them.")
    if report and save and _is_same(report, save):
        raise AloofError(f"--report and --save both name {save}. Use another name for one of them.")
    if report is not None:
        from aloof.report.rendering import check_report_path

        check_report_path(report, *inputs)
    if output is not None:
        check_destination(output, *inputs, on_cluster=bool(options["scheduler"]))
    if save is not None:
        check_destination(save, *inputs, is_table=False)


def _is_same(name: str, other: str) -> bool:
    return as_path(name).resolve() == as_path(other).resolve()


def _show(result: "Run", source: str, count: int, as_json: bool, *written: str | None) -> None:
    from aloof.cli.display import show_result

    files = [name for name in written if name and name != "-"]
    show_result(result, source, count, as_json, files, to_stderr="-" in written)
