"""The figures that every method has: the distribution of the scores, and a scatter plot."""

from collections import Counter

import numpy as np

from aloof.report.drawing import (
    DASHED,
    FLAGGED,
    NORMAL,
    Axis,
    Dots,
    Figure,
    Picture,
    figure,
    titled,
)
from aloof.report.listing import shorten
from aloof.report.summary import spell_number
from aloof.runtime.arrays import Floats, Integers

_BARS = 60
_MOST_AXES = 12
_EDGES = 7  # of the squares by which the first two axes are chosen
_LARGEST = 1e300  # so that differences of scores stay finite


def distribution(dots: Dots) -> Picture:
    """A histogram with an edge at the cut, so that each bar is wholly flagged or not at all."""
    result = dots.result
    scores = result.scores[~np.isnan(result.scores)]
    scores.clip(-_LARGEST, _LARGEST, out=scores)
    lowest, highest = (float(scores.min()), float(scores.max())) if len(scores) else (0.0, 0.0)
    cut = result.threshold if abs(result.threshold) < _LARGEST else None
    edge = (highest if result.threshold > 0 else lowest) if cut is None else cut
    # A wild score would leave room for one bar of all the others.
    end = min(highest, edge + 4 * (edge - lowest)) if edge > lowest else highest
    width = (max(end, edge) - min(lowest, edge)) / _BARS or 1.0
    counts, first = _count_bars(scores, result.threshold, edge, end, width)

    traces = []
    for name, colour, is_flagged in (("Normal", NORMAL, False), ("Flagged", FLAGGED, True)):
        filled = [bar + first for bar in np.flatnonzero(counts).tolist()]
        filled = [bar for bar in filled if (bar > 0) == is_flagged]
        texts = []
        for bar in filled:
            top = highest if bar - first == len(counts) - 1 else edge + bar * width
            span = f"{spell_number(edge + (bar - 1) * width, 3)} to {spell_number(top, 3)}"
            texts.append(f"<b>{counts[bar - first]:,}</b> with a score of {span}")
        traces.append(
            {"type": "bar", "name": name, "marker": {"color": colour}, "width": 0.9 * width}
            | {"x": [edge + (bar - 0.5) * width for bar in filled], "hovertext": texts}
            | {"y": [int(counts[bar - first]) for bar in filled], "hoverinfo": "text"}
        )
    # Powers of ten, starting below 1 so that a single row has a bar.
    heights = [-0.3, float(np.log10(counts.max(initial=1))) + 0.25]
    rows = titled("Rows (logarithmic)", type="log", dtick=1, range=heights, tickformat=",")
    lines = [] if cut is None else [_cut_line(cut)]
    caption = "A higher score is more unusual. Rows to the right of the cut are flagged."
    if end < highest:
        caption += f" The last bar holds all scores up to {spell_number(highest, 3)}."
    drawn = figure(traces, titled("Score"), rows, shapes=lines, barmode="overlay")
    return Picture("How the scores are spread", caption, drawn)


def _count_bars(
    scores: Floats, threshold: float, edge: float, end: float, width: float
) -> tuple[Integers, int]:
    """The bars' heights and the number of the first. Bar 0 ends at the `edge`."""
    bars = np.minimum(scores, end)  # In place from here: new arrays would take most of the time.
    bars -= edge
    bars /= width
    np.ceil(bars, out=bars)
    flagged = np.flatnonzero(scores > threshold)
    higher = np.maximum(bars[flagged], 1)
    np.minimum(bars, 0, out=bars)
    bars[flagged] = higher
    bars -= (first := int(bars.min(initial=0)))
    return np.bincount(bars.astype(np.int64)), first


def _cut_line(cut: float) -> Figure:
    line = {"type": "line", "x0": cut, "x1": cut, "yref": "paper", "y0": 0, "y1": 1, "line": DASHED}
    label = {"text": f" cut at {spell_number(cut, 3)}", "textposition": "end", "textangle": 0}
    return line | {"label": label | {"xanchor": "left", "yanchor": "top"}}


def scatter_axes(dots: Dots) -> list[tuple[str, Axis]]:
    """What the scatter plot can show, by name. It starts with the first two."""
    result, names = dots.result, dots.listing.names
    blame = Counter(row["blamed"][0] for row in dots.listing.rows if row["blamed"])
    columns = [result.table.column(name) for name in names]
    is_measure = [column.is_number and column.role != "binary" for column in columns]
    order = sorted(range(len(names)), key=lambda place: (not is_measure[place], -blame[place]))
    axes = [(shorten(names[p]), dots.column_axis(columns[p])) for p in order[:_MOST_AXES]]
    if len(axes) == 1:
        axes.insert(0, ("Row", Axis(titled("Row"), (dots.rows + 1).astype(float))))
    elif (measures := sum(is_measure[place] for place in order[:_MOST_AXES])) > 2:
        pair = _most_telling_pair(dots, [axis for _, axis in axes[:measures]])
        axes = [axes[p] for p in pair] + [axis for p, axis in enumerate(axes) if p not in pair]
    return [*axes, ("Score", dots.axis("Score", result.scores[dots.rows]))]


def _most_telling_pair(dots: Dots, axes: list[Axis]) -> tuple[int, int]:
    """The two axes on which the most flagged dots lie in squares that hold no normal dot."""
    squares = []
    for axis in axes:
        usual = axis.values[~dots.is_flagged & ~np.isnan(axis.values)]
        edges = (
            np.linspace(usual.min() / 2, usual.max() / 2, _EDGES) * 2 if len(usual) else np.zeros(1)
        )
        edges[-1] = np.nextafter(edges[-1], np.inf)
        squares.append(
            np.where(np.isnan(axis.values), -1, np.searchsorted(edges, axis.values, "right"))
        )

    def apart(pair: tuple[int, int]) -> float:
        x, y = squares[pair[0]], squares[pair[1]]
        is_drawn, square = (x >= 0) & (y >= 0), x * (_EDGES + 1) + y
        is_taken = np.bincount(square[is_drawn & ~dots.is_flagged], minlength=(_EDGES + 1) ** 2) > 0
        ranks = np.flatnonzero(is_drawn & dots.is_flagged)
        return float(np.sum(1 / np.sqrt(1 + ranks[~is_taken[square[ranks]]])))  # oddest first

    return max(((x, y) for y in range(len(axes)) for x in range(y)), key=apart)


def scatter(dots: Dots, x: Axis, y: Axis) -> Picture:
    caption = "Each mark is a row. One that looks ordinary here is odd in other columns."
    drawn = figure(dots.traces(x.values, y.values), x.layout, y.layout)
    return Picture("Where the flagged rows lie", caption + dots.sample_note, drawn)
