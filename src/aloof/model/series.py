"""Names a fleet's series as the table spells them. A method knows most of them only as hashes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from aloof.model.events import Events
from aloof.model.explaining import Explainer
from aloof.model.prepare import name_group
from aloof.model.run import Run
from aloof.runtime.arrays import Integers


def with_series_named(run: Run) -> Run:
    if not (series := run.series) or not series.entity:
        return run.with_lesser_events()
    names = run.scored.visit(run.view, series.members, partial(_names, columns=series.entity))
    events = [
        event if event.series is None else replace(event, group=names[event.series])
        for event in run.events.events
    ]
    return replace(
        run, series=replace(series, names=names), events=Events(events)
    ).with_lesser_events()


def _names(explainer: Explainer, rows: Integers, columns: Sequence[str]) -> list[str]:
    parts = [explainer.table.text(name, rows.tolist()) for name in columns]
    return list(map(name_group, zip(*parts, strict=True)))
