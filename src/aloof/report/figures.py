"""The figures that every method has: a scatter plot, and the distribution of the scores."""

import numpy as np

from aloof.report.data import Dots, Histogram, Variable
from aloof.report.drawing import (
    DASHED,
    FLAGGED,
    NORMAL,
    Axis,
    Figure,
    Picture,
    axis_of,
    dot_traces,
    figure,
    sample_note,
    titled,
)
from aloof.report.summary import spell_number

_EDGES = 7  # of the squares by which the first two axes are chosen


def distribution(histogram: Histogram) -> Picture:
    counts, first, edge, width, cut, highest, is_clipped = histogram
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
    if is_clipped:
        caption += f" The last bar holds all scores up to {spell_number(highest, 3)}."
    drawn = figure(traces, titled("Score"), rows, shapes=lines, barmode="overlay")
    return Picture("How the scores are spread", caption, drawn)


def _cut_line(cut: float) -> Figure:
    line = {"type": "line", "x0": cut, "x1": cut, "yref": "paper", "y0": 0, "y1": 1, "line": DASHED}
    label = {"text": f" cut at {spell_number(cut, 3)}", "textposition": "end", "textangle": 0}
    return line | {"label": label | {"xanchor": "left", "yanchor": "top"}}


def scatter_axes(dots: Dots, places: list[str]) -> list[Axis]:
    """What the scatter plot can show. It starts with the first two."""
    variables = list(dots.variables)
    if (groups := dots.groups) and groups.name not in (own.name for own in variables):
        others = float(len(groups.ticks or ()))
        ticks = {**(groups.ticks or {}), **({others: "others"} if others in groups.values else {})}
        variables.append(groups._replace(ticks=ticks))
    variables += [
        Variable("Row", dots.numbers.astype(float), "category"),
        Variable("Score", dots.scores),
    ]
    axes = [axis_of(dots, variable) for variable in variables]

    drawn = [p for p, own in enumerate(variables[:-2]) if not np.isnan(own.values).all()]
    measures = [p for p in drawn if variables[p].kind == "number" and axes[p].name not in places]
    if len(measures) > 1:
        x, y = (measures[p] for p in _most_telling_pair(dots, [axes[p] for p in measures]))
    else:
        y = [*measures, *drawn, len(axes) - 1][0]
        dates = [place for place in drawn if variables[place].kind == "date"]
        x = next(place for place in [*dates, *drawn, len(axes) - 2] if place != y)
    return [axes[x], axes[y], *(axis for place, axis in enumerate(axes) if place not in (x, y))]


def _most_telling_pair(dots: Dots, axes: list[Axis]) -> tuple[int, int]:
    """The two axes on which the most findings lie in squares that hold no normal dot."""
    oddest = {
        row.finding: number for number, row in reversed([*dots.listed.items()]) if row.finding
    }
    is_oddest, squares = np.isin(dots.numbers, list(oddest.values())), []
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
        ranks = np.flatnonzero(is_drawn & is_oddest)
        return float(np.sum(1 / np.sqrt(1 + ranks[~is_taken[square[ranks]]])))  # oddest first

    return max(((x, y) for y in range(len(axes)) for x in range(y)), key=apart)


def scatter(dots: Dots, x: Axis, y: Axis) -> Picture:
    caption = "Each mark is a row. A flagged one that looks ordinary here is odd in other ways."
    if dots.groups:
        caption += f" Normal rows are coloured by {dots.groups.name}."
    drawn = figure(dot_traces(dots, x, y), x.layout, y.layout)
    return Picture("Where the flagged rows lie", caption + sample_note(dots), drawn)
