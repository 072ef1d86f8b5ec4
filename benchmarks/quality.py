"""How well each method ranks and flags, beside PyOD's: `python benchmarks/quality.py DATA`.

Every method runs with its defaults. The parts print the Markdown tables of
docs/benchmarks/quality.md.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import aloof
from aloof.methods import METHODS
from harness import median_seconds, normal_rows, print_header, print_row

PYOD = ("IForest", "ECOD", "COPOD", "HBOS", "PCA", "KNN", "LOF")
PARTS = ("ranking", "methods", "clean", "steadiness", "clusters", "speed", "groups")
MOST_ROWS = 10_000
# Gives the scores of a table's rows, and which of them it flags.
Detector = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def run_aloof(method: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    result = aloof.detect(rows, method)
    return result.scores, result.is_outlier


def run_pyod(name: str, rows: np.ndarray, **options: int) -> tuple[np.ndarray, np.ndarray]:
    model = getattr(import_module(f"pyod.models.{name.lower()}"), name)(**options)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    model.fit(rows)
    return np.nan_to_num(model.decision_scores_), model.labels_ == 1


def detectors(wanted: list[str] | None) -> Iterator[tuple[str, Detector]]:
    """aloof's methods that need no option, and then PyOD's."""
    for method in METHODS:
        if not wanted or method in wanted:
            try:
                run_aloof(method, normal_rows(200, 2))
            except aloof.AloofError:
                continue
            yield f"`{method}`", partial(run_aloof, method)
    for name in PYOD:
        if not wanted or name in wanted:
            yield f"PyOD {name}", partial(run_pyod, name)


def labelled_sets(data: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Without smtp, as a sample of it holds next to no outliers."""
    sets = {}
    for path in sorted((data / "labelled").glob("*.npz"), key=lambda path: path.name.lower()):
        if path.stem == "smtp":
            continue
        stored = np.load(path)
        rows, labels = stored["X"].astype(np.float64), stored["y"]
        if len(rows) > MOST_ROWS:
            chosen = np.random.default_rng(0).choice(len(rows), MOST_ROWS, replace=False)
            rows, labels = rows[chosen], labels[chosen]
        sets[path.stem] = rows[:, np.ptp(rows, axis=0) > 0], labels
    return sets


def every_method(data: Path, wanted: list[str] | None) -> None:
    """Means over the labelled sets, and the F1 of each method's own flags on the planted ones."""
    sets = labelled_sets(data)
    planted = [
        np.loadtxt(path, delimiter=",", skiprows=1) for path in (data / "planted").glob("*.csv")
    ]
    print_header("Method", "Sets", "ROC-AUC", "Average precision", "Planted F1")
    for name, detect in detectors(wanted):
        measures = []
        for rows, labels in sets.values():
            try:
                measures.append(measure(detect, rows, labels))
            except aloof.AloofError:  # The count of sets shows it.
                continue
        f1 = np.mean([f1_score(table[:, 2] > 0, detect(table[:, :2])[1]) for table in planted])
        means = (f"{value:.3f}" for value in (*np.mean(measures, axis=0), f1))
        print_row([name, len(measures), *means])


def many_sets(data: Path, wanted: list[str] | None) -> None:
    """The default's constants were chosen on the first, third and so on of each collection."""
    collections = {
        name: [
            (table[:, :-1].astype(np.float64), table[:, -1])
            for table in np.load(data / "many_sets" / f"{name.lower()}.npz").values()
        ]
        for name in ("OddBench", "OvRBench")
    }
    collections["ADBench"] = [labelled for _, labelled in sorted(labelled_sets(data).items())]
    chosen = dict(detectors(wanted or ["auto", "IForest"]))
    print_header("ROC-AUC, average precision", "Sets", *chosen)
    for name, sets in collections.items():
        measures = np.array([[measure(detect, *one) for one in sets] for detect in chosen.values()])
        for part, own in {"held out": measures[:, 1::2], "all": measures}.items():
            means = (f"{area:.3f}, {precision:.3f}" for area, precision in own.mean(axis=1))
            print_row([f"{name}, {part}", own.shape[1], *means])


def measure(detect: Detector, rows: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    scores = detect(rows)[0]
    return roc_auc_score(labels, scores), average_precision_score(labels, scores)


def clean() -> None:
    """The mean share flagged in three tables that have no outliers."""
    random, widths = np.random.default_rng(1), (1, 2, 5, 20, 100)
    shapes = {
        "normal": random.normal,
        "uniform": random.uniform,
        "lognormal": random.lognormal,
        "Poisson counts": partial(random.poisson, 2),
        "90% zeros": lambda size: random.lognormal(size=size) * (random.random(size) < 0.1),
        "correlated normal": lambda size: (
            random.normal(size=size) + random.normal(0, 2, (size[0], 1))
        ),
        "one skewed factor": lambda size: (
            random.normal(size=size) + random.lognormal(size=(size[0], 1))
        ),
    }
    print_header("Flagged of 3,000 rows", *(f"{width} col." for width in widths))
    for name, draw in shapes.items():
        shares = [
            np.mean([aloof.detect(draw(size=(3000, width))).is_outlier for _ in range(3)])
            for width in widths
        ]
        print_row([name, *(f"{share:.2%}" for share in shares)])


def steadiness(data: Path) -> None:
    """How many flags of real tables change with what should not matter."""
    random, flag_count, changes = np.random.default_rng(0), 0, []
    for path in sorted((data / "wrong_values").glob("*.parquet")):
        table = pl.read_parquet(path)
        flags = aloof.detect(table).is_outlier
        reordered = aloof.detect(table.select(random.permutation(table.columns))).is_outlier
        kept = np.delete(np.arange(len(table)), random.choice(np.flatnonzero(~flags)))
        shortened = aloof.detect(table[kept]).is_outlier
        flag_count += flags.sum()
        changes.append([(reordered != flags).sum(), (shortened != flags[kept]).sum()])
    print_header("Tables", "Flags", "Changed by the columns' order", "By one normal row less")
    print_row([len(changes), flag_count, *np.sum(changes, axis=0)])


def clusters() -> None:
    """A million rows in 200 clusters of unit variance, of which 40 lie 15 from their centre."""
    random = np.random.default_rng(1)
    print_header("Centres within", "Flagged of the 40", "Other rows flagged")
    for reach in (10, 100):
        rows = random.normal(size=(1_000_000, 10))
        rows[:40] *= 15 / np.linalg.norm(rows[:40], axis=1, keepdims=True)
        rows += random.uniform(-reach, reach, (200, 10))[random.integers(200, size=len(rows))]
        flags = aloof.detect(rows).is_outlier
        print_row([f"±{reach}", flags[:40].sum(), flags[40:].sum()])


def fit_coniferest(rows: np.ndarray) -> None:
    from coniferest.isoforest import IsolationForest

    IsolationForest(n_jobs=-1, random_seed=0).fit(rows).score_samples(rows)


def speed() -> None:
    runs = {
        "`auto`, seconds": lambda rows: aloof.AutoDetector().fit(rows),
        '`checks=["row"]`': lambda rows: aloof.AutoDetector(checks=["row"]).fit(rows),
        "PyOD IForest": partial(run_pyod, "IForest", n_jobs=-1),
    }
    if find_spec("coniferest"):
        runs["coniferest"] = fit_coniferest
    print_header("Normal rows", *runs)
    for count, width in ((300, 10), (10_000, 10), (100_000, 10), (1_000_000, 2), (1_000_000, 10)):
        rows = normal_rows(count, width)
        for run in runs.values():
            run(rows[:20_000])
        seconds = (median_seconds(partial(run, rows)) for run in runs.values())
        print_row([f"{count:,} x {width}", *seconds])


def groups() -> None:
    from sklearn.ensemble import IsolationForest

    count, size, timed = 10_000, 30, 50
    rows, group = normal_rows(count * size, 3), np.arange(count * size) // size
    table = pl.DataFrame(rows * (1 + group[:, None] % 7)).with_columns(group=group)
    aloof.detect(table[:20_000], by="group")

    def loop() -> None:
        for own in np.split(rows[: timed * size], timed):
            IsolationForest(random_state=0).fit(own).score_samples(own)

    print_header("Groups x rows", "`auto`, seconds", f"scikit-learn's forest, from {timed} groups")
    ours = median_seconds(partial(aloof.detect, table, by="group"))
    print_row([f"{count:,} x {size}", ours, median_seconds(loop, 1) * count / timed])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--methods", nargs="+", choices=(*METHODS, *PYOD))
    arguments = parser.parse_args()
    parts = {
        "ranking": partial(many_sets, arguments.data, arguments.methods),
        "methods": partial(every_method, arguments.data, arguments.methods),
        "clean": clean,
        "steadiness": partial(steadiness, arguments.data),
        "clusters": clusters,
        "speed": speed,
        "groups": groups,
    }
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
