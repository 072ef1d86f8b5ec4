"""The functions that take a table as it comes, with signatures that editors and checkers read.

Each option is declared once, in the dataclass that uses it. The types here say what Python may
give for it, and tests/test_signatures.py holds the two together.
"""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, Unpack

from aloof.methods import METHODS
from aloof.model import fit, top
from aloof.model.choices import AlgorithmName, DeviceName, MethodName, MetricName, ScaleName
from aloof.model.foreign_options import refuse_foreign
from aloof.model.known import ReviewOptions
from aloof.model.options import COMMON_OPTIONS, RowOptions
from aloof.model.parameters import describe_option, with_parameters
from aloof.model.public import Result
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import declared_options
from aloof.table import TableOptions

Function = TypeVar("Function", bound=Callable[..., Any])
Columns = str | int | Sequence[str | int]
Values = str | float | Sequence[str | float]

DETECT_OPTIONS = (
    *COMMON_OPTIONS,
    RowOptions,
    TableOptions,
    StorageOptions,
    ReviewOptions,
    *METHODS.values(),
)


class TopOptions(TypedDict, total=False):
    """What `top_outliers` takes. `detect` takes these too."""

    aggregate: Literal["kth", "mean", "median"]
    # The distance
    metric: MetricName | None
    p: float | None
    scale: ScaleName | None
    # The rows
    missing: Literal["compare", "drop", "error"] | None
    weights: Mapping[Any, float] | str | None
    by: Columns | None
    min_group_size: int
    vectors: Columns | bool | None
    # Reading
    columns: Columns | None
    ignore: Columns | None
    label: Columns | None
    roles: Mapping[Any, str] | str | None
    ordinal: Mapping[Any, Sequence[str | float]] | str | None
    asymmetric: Columns | None
    na_values: Values | None
    keep_values: Values | None
    match_case: bool
    format: str | None
    sheet: str | int | None
    encoding: str | None
    separator: str | None
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    header: bool | None
    skip_rows: int | None
    skip_footer: int | None
    # Where and how to search
    algorithm: AlgorithmName
    threads: int | None
    device: DeviceName
    memory: str | int | None
    scratch: str | os.PathLike[str] | None
    scheduler: str | None
    client: Any


class DetectOptions(TopOptions, total=False):
    """What `detect` takes. An option that the chosen method does not use is an error."""

    # The cut
    top: int | None
    contamination: float | None
    threshold: float | None
    gap: float | None
    max_outliers: int | None
    fdr: float | None
    # Reviewing
    known: Any
    # The methods' own
    checks: str | Sequence[str] | None
    time: Columns | Literal[False] | None
    period: str | int | None
    timezone: str | None
    n_neighbors: int | Literal["all"]
    extent: float
    radius: float | None
    fraction: float | None
    max_count: int | None
    buffer: float | None
    alpha: float
    coordinates: Columns | None
    geographic: bool | None
    edges: Any
    node: str | None
    cutoff: float | None
    sigmas: float
    n_clusters: int | None
    centers: Sequence[int] | None
    min_cluster_size: int | None
    density: Literal["count", "gaussian"]
    factor: Literal["weighted", "cosine", "angle"]


def _spelled_out(types: type, kinds: Sequence[type]) -> Callable[[Function], Function]:
    """List the options in the signature and docstring that `help` and notebooks show."""

    def decorate(function: Function) -> Function:
        signature, entries = inspect.signature(function), []
        *parameters, _ = signature.parameters.values()
        declared = {kind: declared_options(kind) for kind in kinds}
        for name, annotation in types.__annotations__.items():
            fields = {kind: own[name] for kind, own in declared.items() if name in own}
            first, *others = fields.values()
            default = first.default if all(f.default == first.default for f in others) else ...
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))
            owners = [method.name for method in METHODS.values() if method in fields]
            only_for = owners if len(owners) == len(fields) else []
            entries.append(describe_option(first, annotation, default, only_for))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__doc__ = with_parameters(function.__doc__, "Other Parameters", entries)
        return function

    return decorate


@_spelled_out(DetectOptions, DETECT_OPTIONS)
def detect(data: Any, method: MethodName = "auto", **options: Unpack[DetectOptions]) -> Result:
    """Find the odd rows of a table, and say why they are odd.

    Parameters
    ----------
    data : path, frame or array
        A file, a pandas, Polars, Arrow or Dask table, or an array. Text, dates and empty cells
        need no preparing.
    method : str, default='auto'
        How to judge a row. `aloof methods` says what each finds, and cites its paper.

    Returns
    -------
    Result
        `scores` (higher is more unusual) and `is_outlier` in the input's order, the reasons,
        and the `model`, which scores later tables.

    Raises
    ------
    AloofError
        For input or options that cannot be used. The message names the cause and the cure.

    Examples
    --------
    >>> result = detect([0, 1, 2, 3, 50], "knn", n_neighbors=1, scale="none", top=1)
    >>> result.scores.tolist(), result.is_outlier.nonzero()[0].tolist()
    ([1.0, 1.0, 1.0, 1.0, 47.0], [4])
    """
    refuse_foreign(options)
    return Result(fit.detect(data, method, (), **options))


@_spelled_out(TopOptions, top.TOP_OPTIONS)
def top_outliers(
    data: Any, n: int = 10, n_neighbors: int | None = None, **options: Unpack[TopOptions]
) -> tuple[Integers, Floats]:
    """The `n` rows farthest from their `n_neighbors`-th nearest row, and those distances.

    The answer is exactly that of `knn`, but most rows are dismissed after a few comparisons.

    Parameters
    ----------
    data : path, frame or array
        An array is taken as it is, like an estimator's. A table with named columns is prepared
        as `detect` would.
    n : int, default=10
        The number of rows to find.
    n_neighbors : int, optional
        The number of nearest rows that a row is judged by: 20, or fewer in a tiny table.

    Returns
    -------
    rows : ndarray of shape (n,)
        Their numbers from 0, farthest first.
    distances : ndarray of shape (n,)
        Their scores under `knn`.

    References
    ----------
    Ramaswamy, Rastogi and Shim (2000), Efficient algorithms for mining outliers from large
    data sets.

    Examples
    --------
    >>> rows, distances = top_outliers([[0], [1], [2], [7], [50]], n=2, n_neighbors=1)
    >>> rows.tolist(), distances.tolist()
    ([4, 3], [43.0, 5.0])
    """
    refuse_foreign(options)
    given = {} if n_neighbors is None else {"n_neighbors": n_neighbors}
    run = top.find_top(data, n=n, **given, **options)
    assert run.ranks
    return run.ranks[0], run.scored.scores_of(run.ranks[0])
