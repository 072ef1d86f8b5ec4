"""How well the default finds realistic errors in real tables, and how quiet it is on clean ones.

python benchmarks/wrong_values.py planted DATA   # DATA holds wrong_values/*.parquet
python benchmarks/wrong_values.py clean
python benchmarks/wrong_values.py cost
"""

import argparse
import warnings
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

import aloof
from harness import print_header, print_row, steady_seconds

MOST_ROWS, SPOILED_SHARE = 5000, 0.01
UNIT_FACTORS = (2.54, 2.20462, 1.60934, 3.28084, 12, 60, 1000)
# The model's constants were chosen on these tables, and not on the others.
TUNED_ON = ("abalone", "ames", "credit", "flights", "liquor", "titanic")


def exchange_neighbours(text: str, random: Generator, is_movable: Callable[[str], bool]) -> str:
    places = [
        i for i in range(len(text) - 1) if text[i] != text[i + 1] and is_movable(text[i : i + 2])
    ]
    if not places:
        return text
    i = random.choice(places)
    return text[:i] + text[i + 1] + text[i] + text[i + 2 :]


def exchange_digits(value: float, random: Generator) -> float:
    """Among the first four characters, where it matters."""
    text = np.format_float_positional(float(value), trim="-")
    return float(exchange_neighbours(text[:4], random, str.isdigit) + text[4:])


def mistype(text: str, random: Generator) -> str:
    i, letter = random.integers(len(text)), random.choice(list("aeinorst"))
    slips = [
        exchange_neighbours(text, random, str.isalnum),
        text[:i] + text[i + 1 :] or text,
        text[:i] + letter + text[i + 1 :],
        text.swapcase(),
    ]
    return slips[random.integers(len(slips))]


# Each takes the true cells, their first column and a generator, and gives the wrong cells.
NUMBER_ERRORS: dict[str, Callable[[list, list, Generator], list]] = {
    "decimal": lambda own, _, r: [own[0] * r.choice([10, 0.1])],
    "unit": lambda own, _, r: [own[0] * r.choice(UNIT_FACTORS) ** r.choice([1.0, -1.0])],
    "sign": lambda own, _, r: [-own[0]],
    "digits": lambda own, _, r: [exchange_digits(own[0], r)],
    "swap": lambda own, _, r: own[::-1],
    "code": lambda own, _, r: [r.choice([0, 999])],
    "other row": lambda own, column, r: [column[r.integers(len(column))]],
}
TEXT_ERRORS: dict[str, Callable[[list, list, Generator], list]] = {
    "category": NUMBER_ERRORS["other row"],
    "typo": lambda own, _, r: [mistype(own[0], r)],
}
ERRORS = NUMBER_ERRORS | TEXT_ERRORS


class Error(NamedTuple):
    kind: str
    columns: Sequence[str]


def decimals_of(column: pl.Series) -> int:
    values = column.drop_nulls().to_numpy().astype(float)
    return next((d for d in range(9) if np.mean(abs(values - values.round(d)) < 1e-9) > 0.99), 9)


def spoil(table: pl.DataFrame, random: Generator) -> tuple[pl.DataFrame, dict[int, Error]]:
    """One error in each of a few rows, of each kind in turn. Numbers keep their decimals."""
    numbers = [c.name for c in table if c.dtype.is_numeric() and c.drop_nulls().n_unique() > 2]
    texts = [c.name for c in table if c.dtype == pl.String and 1 < c.n_unique() <= len(c) / 5]
    true, cells = table.to_dict(as_series=False), table.to_dict(as_series=False)
    decimals = {name: decimals_of(table[name]) for name in numbers}
    kinds = random.permutation(list(ERRORS if texts else NUMBER_ERRORS)).tolist()

    def as_written(name: str, value: Any) -> Any:
        if name in texts or value is None:
            return value
        return round(float(value), None if table[name].dtype.is_integer() else decimals[name])

    errors: dict[int, Error] = {}
    while len(errors) < round(SPOILED_SHARE * len(table)):
        kind, row = kinds[len(errors) % len(kinds)], int(random.integers(len(table)))
        candidates, width = texts if kind in TEXT_ERRORS else numbers, 1 + (kind == "swap")
        names = candidates[random.integers(len(candidates) - width + 1) :][:width]
        before = [true[name][row] for name in names]
        if row in errors or None in before:
            continue
        after = list(map(as_written, names, ERRORS[kind](before, true[names[0]], random)))
        if None not in after and after != list(map(as_written, names, before)):
            errors[row] = Error(kind, names)
            for name, value in zip(names, after, strict=True):
                cells[name][row] = value
    changed = (pl.Series(name, cells[name], table[name].dtype) for name in numbers + texts)
    return table.with_columns(changed), errors


def average_precision(is_error: np.ndarray, scores: np.ndarray) -> float:
    """Ties count against the errors."""
    hits = is_error[np.lexsort((is_error, -np.nan_to_num(scores, nan=-np.inf)))]
    return float((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].mean())


def measure(path: Path, seed: int) -> dict[str, float]:
    """On enough spoiled copies of a table to hold about 50 errors."""
    table = pl.read_parquet(path)
    table = table[np.sort(np.random.default_rng(0).permutation(len(table))[:MOST_ROWS])]
    precisions, flagged, outcomes = [], 0, []
    for copy in range(round(MOST_ROWS / len(table))):
        random = np.random.default_rng([zlib.crc32(path.stem.encode()), seed, copy])
        spoiled, errors = spoil(table, random)
        result = aloof.detect(spoiled)
        blamed = result.to_frame()["outlier_column"]
        precisions.append(average_precision(np.isin(range(len(table)), [*errors]), result.scores))
        flagged += result.is_outlier.sum()
        outcomes += [
            (e.kind, result.is_outlier[r], blamed[r] in e.columns) for r, e in errors.items()
        ]
    kinds, is_found, is_blamed = map(np.array, zip(*outcomes, strict=True))
    return {
        "Average precision": np.mean(precisions),
        "Precision": is_found.sum() / max(flagged, 1),
        "Recall": is_found.mean(),
        "F1": 2 * is_found.sum() / (flagged + len(is_found)),
        "Blame": is_blamed[is_found].mean(),
        "Untouched rows flagged (%)": 100 * aloof.detect(table).is_outlier.mean(),
    } | {kind: is_found[kinds == kind].mean() if kind in kinds else np.nan for kind in ERRORS}


def planted(data: Path, seed: int) -> None:
    paths = sorted((data / "wrong_values").glob("*.parquet"))
    results = {path.stem: measure(path, seed) for path in paths}
    figures = [name for name in next(iter(results.values())) if name not in ERRORS]

    def means(tables: Sequence[str], names: Sequence[str]) -> list[str]:
        return [f"{np.nanmean([results[t][name] for t in tables]):.2f}" for name in names]

    print_header("Table", *figures)
    for table in results:
        print_row([table, *means([table], figures)])
    print_row(["Mean of the others", *means([t for t in results if t not in TUNED_ON], figures)])
    print_row(["Mean of all", *means(list(results), figures)])
    print()
    print_header("Error", *ERRORS)
    print_row(["Recall", *means(list(results), list(ERRORS))])


CLEAN: dict[str, Callable[[Generator, tuple[int, int]], np.ndarray]] = {
    "normal": lambda random, shape: random.normal(size=shape),
    "lognormal": lambda random, shape: random.lognormal(3, 1, shape).round(2),
    "uniform": lambda random, shape: random.random(shape),
    "counts": lambda random, shape: random.poisson(4, shape),
    "90% zeros": lambda random, shape: random.lognormal(3, 1, shape) * (random.random(shape) > 0.9),
}


def clean(seed: int) -> None:
    """The percentage of rows that the `value` check flags, over 20,000 rows of each shape."""
    print_header("Rows x columns", *CLEAN)
    for shape in [(500, 1), (500, 5), (5000, 1), (5000, 10), (5000, 100)]:
        shares = []
        for draw in CLEAN.values():
            random = np.random.default_rng([seed, *shape])
            tables = (draw(random, shape) for _ in range(20_000 // shape[0]))
            shares.append(np.mean([aloof.detect(t, checks="value").is_outlier for t in tables]))
        print_row([f"{shape[0]:,} x {shape[1]}", *(f"{100 * share:.3f}" for share in shares)])


def cost() -> None:
    """Of the `value` check alone, on columns that share three factors and five clusters."""
    print_header("Rows x columns", "Seconds")
    for rows, columns in [(300, 10), (5000, 20), (2000, 100), (1_000_000, 10)]:
        random = np.random.default_rng(0)
        factors = np.c_[random.normal(size=(rows, 3)), 2 * random.integers(5, size=rows)]
        table = factors @ random.normal(size=(4, columns)) + random.normal(0, 0.3, (rows, columns))
        seconds = steady_seconds(partial(aloof.detect, table.round(3), checks="value"))
        print_row([f"{rows:,} x {columns}", seconds])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    planting = commands.add_parser("planted")
    planting.add_argument("data", type=Path)
    for command in (planting, commands.add_parser("clean")):
        command.add_argument("--seed", type=int, default=0)
    commands.add_parser("cost")
    arguments = vars(parser.parse_args())
    warnings.simplefilter("ignore", aloof.AloofWarning)
    {"planted": planted, "clean": clean, "cost": cost}[arguments.pop("command")](**arguments)
