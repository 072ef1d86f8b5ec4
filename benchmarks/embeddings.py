"""Strays among sentence embeddings: `python benchmarks/embeddings.py FOLDER STRAYS CORPUS...`.

FOLDER holds NAME.npy for each corpus, with a row for each sentence. STRAYS names those, joined
with commas, from which strays are drawn. The corpus itself is left out of them.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import aloof
from harness import print_header, print_row

DRAWS, STRAY_SHARE = 10, 0.01


def flags(rows: np.ndarray, method: str) -> np.ndarray:
    return aloof.detect(pl.DataFrame({"embedding": rows}), method).is_outlier


def measure(corpus: np.ndarray, pools: list[np.ndarray], method: str) -> list[str]:
    """Half of the draws mix the subjects of the strays, and half take them all from one."""
    count, found, false = round(STRAY_SHARE * len(corpus)), 0, 0
    for draw in range(DRAWS):
        pool = np.concatenate(pools) if draw % 2 else pools[draw // 2 % len(pools)]
        strays = np.random.default_rng(draw).choice(pool, count, replace=False)
        flagged = flags(np.concatenate([strays, corpus]), method)
        found, false = found + flagged[:count].sum(), false + flagged[count:].sum()
    recall, precision = found / (DRAWS * count), found / max(found + false, 1)
    return [f"{recall:.2f}", f"{precision:.2f}", f"{flags(corpus, method).mean():.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("strays")
    parser.add_argument("corpora", nargs="+")
    arguments = parser.parse_args()
    print_header("Corpus", "Method", "Strays flagged", "Precision", "Flagged without strays")
    for name in arguments.corpora:
        others = [other for other in arguments.strays.split(",") if other != name]
        corpus, *pools = (np.load(arguments.folder / f"{own}.npy") for own in [name, *others])
        for method in ("auto", "knn", "lof"):
            print_row([name, method, *measure(corpus, pools, method)])


if __name__ == "__main__":
    main()
