"""kNN on 64 to 1,024 columns, beside brute-force peers: `python benchmarks/many_columns.py`."""

import argparse

import numpy as np

from aloof import KNN
from harness import geometric_mean, median_seconds, normal_rows, print_header, print_row
from neighbours import NEIGHBOURS, check_by_brute_force
from peers import best_peer

SIZES = {64: 25_000, 128: 25_000, 384: 15_000, 1024: 10_000}  # the rows at each width


def embedding_rows(rows: int, columns: int) -> np.ndarray:
    """Of length 1, with 32 strong directions and noise."""
    random = np.random.default_rng(3)
    table = random.normal(size=(rows, 32)) @ random.normal(size=(32, columns))
    table += 3 * random.normal(size=table.shape)
    return table / np.linalg.norm(table, axis=1, keepdims=True)


def compare(name: str, rows: np.ndarray, metric: str) -> float:
    """Print one line of the table, and return its ratio."""
    check_by_brute_force(rows)
    search = KNN(NEIGHBOURS, metric=metric)
    reason = search.fit(rows).details_["reason"]
    ours = median_seconds(lambda: search.fit(rows))
    # On rows of length 1, the peers' Euclidean search finds the same rows, and is their fastest.
    peer, theirs = best_peer(rows, NEIGHBOURS, with_trees=False)
    table = f"{name}, {len(rows):,} x {rows.shape[1]:,}"
    estimates = "integers" if "integers" in reason else "floats"
    print_row([table, metric, estimates, ours, f"{theirs:.3g} {peer}", theirs / ours])
    return theirs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("widths", type=int, nargs="*", default=list(SIZES), help=str(list(SIZES)))
    widths = parser.parse_args().widths
    print_header("Table", "Distance", "Filter", "`KNN`", "Best peer", "Ratio")
    kinds = ("normal", normal_rows, "euclidean"), ("embedding-like", embedding_rows, "cosine")
    ratios = [
        compare(name, make(SIZES[columns], columns), metric)
        for name, make, metric in kinds
        for columns in widths
    ]
    print(f"Mean ratio {geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}")


if __name__ == "__main__":
    main()
