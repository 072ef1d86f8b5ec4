"""Whether p-values are uniform and `fdr` holds, by method: `python benchmarks/p_values.py`."""

import argparse

import numpy as np
from scipy import stats

import aloof
from harness import print_header, print_row

FITTED, CLEAN, ODD = 1000, 270, 30
RATES = (0.05, 0.2)
DETECTORS = [kind for name in aloof.__all__ if hasattr(kind := getattr(aloof, name), "_method")]


def clean_rows(random: np.random.Generator, count: int) -> np.ndarray:
    """Two clusters with heavy tails, in four columns."""
    return random.standard_t(5, (count, 4)) + 6 * (random.random((count, 1)) < 0.3)


def trial(kind: type, seed: int) -> list[float]:
    """The shares of clean rows at or under three p-values, then each rate's errors and finds."""
    random = np.random.default_rng(seed)
    options = {"coordinates": [0]} if kind is aloof.SpatialOutlier else {}
    fitted = kind(**options).fit(clean_rows(random, FITTED))
    later = clean_rows(random, CLEAN + ODD)
    later[CLEAN:] += random.normal(0, 25, (ODD, 4))
    p_values = fitted.p_values(later[:CLEAN])
    figures = [np.mean(p_values <= level) for level in (0.01, 0.1, 0.5)]
    for rate in RATES:
        flags = fitted.with_threshold(fdr=rate).predict(later) == -1
        figures += [flags[:CLEAN].sum() / max(flags.sum(), 1), flags[CLEAN:].mean()]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds
    by_rate = (name for rate in RATES for name in (f"False at {rate}", f"Found at {rate}"))
    print_header("Estimator", "p ≤ 0.01", "p ≤ 0.1", "p ≤ 0.5", *by_rate)
    errors = []
    for kind in DETECTORS:
        trials = np.array([trial(kind, seed) for seed in range(seeds)])
        print_row([f"`{kind.__name__}`", *(f"{mean:.3f}" for mean in trials.mean(axis=0))])
        errors.append(stats.sem(trials))
    print_row(["Largest standard error", *(f"{error:.3f}" for error in np.max(errors, axis=0))])


if __name__ == "__main__":
    main()
