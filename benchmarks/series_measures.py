"""How well scores and flags match the labels of a series, with no point adjustment."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

THRESHOLDS = 250


class Measures(NamedTuple):
    """The first three are NaN for a series without a labelled event."""

    vus: float
    average_precision: float
    recall: float
    alarms: int
    true_alarms: int


def measure(series: pl.DataFrame) -> Measures:
    """Of one series in order of time, whose third column is its first measure."""
    labels, flags = series["label"].to_numpy() > 0, series["flag"].to_numpy()
    scores = series["score"].fill_nan(-1).to_numpy()
    alarms = _touching(_runs(flags, gap=3), labels)
    if not labels.any():
        return Measures(np.nan, np.nan, np.nan, len(alarms), 0)
    return Measures(
        vus=_vus_pr(labels, scores, _buffer(series[:, 2].to_numpy().astype(float))),
        average_precision=average_precision_score(labels, scores),
        recall=float(np.mean(_touching(_runs(labels), flags))),
        alarms=len(alarms),
        true_alarms=sum(alarms),
    )


def summarise(measures: Iterable[Measures]) -> list[float]:
    """The means over the series, and the share of all alarms that touch an event."""
    table = np.array(list(measures))
    return [*np.nanmean(table[:, :3], axis=0), table[:, 4].sum() / max(table[:, 3].sum(), 1)]


def _runs(marks: np.ndarray, gap: int = 0) -> np.ndarray:
    """The first and last place of each."""
    places = np.flatnonzero(marks)
    runs = np.split(places, np.flatnonzero(np.diff(places) > gap + 1) + 1)
    return np.array([(run[0], run[-1]) for run in runs if len(run)]).reshape(-1, 2)


def _touching(runs: np.ndarray, marks: np.ndarray) -> list[bool]:
    return [marks[max(first - 2, 0) : last + 3].any() for first, last in runs]


def _buffer(values: np.ndarray) -> int:
    """As in TSB-AD: the lag of the highest peak of the autocorrelation, or else 125."""
    values = np.nan_to_num(values[:20_000] - np.nanmean(values[:20_000]))
    sums = np.fft.irfft(np.abs(np.fft.rfft(values, 2 * len(values))) ** 2)[
        3 : min(401, len(values))
    ]
    peaks = np.flatnonzero((sums[1:-1] > sums[:-2]) & (sums[1:-1] > sums[2:])) + 1
    best = peaks[sums[peaks].argmax()] if len(peaks) else 0
    return int(best) + 3 if 3 <= best <= 300 else 125


def _vus_pr(labels: np.ndarray, scores: np.ndarray, widest: int) -> float:
    """The mean area under the precision-recall curve, over buffers around the events."""
    thresholds = np.sort(scores)[::-1][np.linspace(0, len(scores) - 1, THRESHOLDS).astype(int)]
    entries = np.searchsorted(-thresholds, -scores)  # the first threshold that flags each row

    def flagged(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(rows, weights, THRESHOLDS).cumsum()

    events, areas = _runs(labels), []
    for width in range(widest + 1):
        away = np.arange(1, width // 2 + 1)
        near = np.concatenate([events[:, 1:] + away, events[:, :1] - away]).ravel()
        fading = np.tile(np.sqrt(1 - away / max(width, 1)), 2 * len(events))
        is_inside = (near >= 0) & (near < len(labels))
        credit = (
            np.minimum(np.bincount(near[is_inside], fading[is_inside], len(labels)), 1) * ~labels
        )
        partial = flagged(entries, credit)
        hits = flagged(entries[labels]) + partial
        is_apart = np.append(True, events[:-1, 1] + width // 2 < events[1:, 0] - width // 2)
        spans = zip(events[is_apart, 0], events[np.roll(is_apart, -1), 1], strict=True)
        firsts = [entries[max(a - width // 2, 0) : b + width // 2 + 1].min() for a, b in spans]
        recall = np.minimum(hits / (labels.sum() + partial / 2), 1)
        recall *= flagged(np.array(firsts)) / len(firsts)
        areas.append(np.diff(recall, prepend=0) @ (hits / flagged(entries)))
    return float(np.mean(areas))
