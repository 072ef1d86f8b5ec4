"""The events that a method found in a table, by the rows that they cover."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from aloof.methods.findings import Blame, Diagnosis, Event
from aloof.runtime.arrays import Integers


class Events:
    """A row that several events cover belongs to the one that scores highest."""

    def __init__(self, events: Sequence[Event] = ()) -> None:
        self.events = sorted(events, key=lambda event: -event.score)
        sizes = [len(event.rows) for event in self.events]
        rows = np.concatenate([np.empty(0, np.int64), *(event.rows for event in self.events)])
        self.rows, first = np.unique(rows, return_index=True)
        self._numbers = np.repeat(np.arange(len(sizes)), sizes)[first]
        # An event at no time, such as the copies of rows, is just a problem that its rows share.
        self._is_timed = np.array([event.start is not None for event in self.events], bool)
        self._places = first - np.cumsum([0, *sizes])[self._numbers]  # among the event's rows

    @classmethod
    def in_table(
        cls, events: Sequence[Event], table_rows: Callable[[Integers], Integers]
    ) -> "Events":
        """From events whose rows are positions in a dataset."""
        if not events:
            return NO_EVENTS
        rows = table_rows(np.concatenate([event.rows for event in events]))
        parts = np.split(rows, np.cumsum([len(event.rows) for event in events])[:-1])
        events = [
            event
            if event.originals is None
            else replace(event, originals=table_rows(event.originals))
            for event in events
        ]
        return cls([replace(event, rows=own) for event, own in zip(events, parts, strict=True)])

    def numbers_at(self, rows: Integers) -> Integers:
        """The number of each row's event in time, or -1."""
        numbers = np.where(self._is_timed[self._numbers], self._numbers, -1)
        return np.append(numbers, -1)[self._find(rows)]

    def diagnoses(self, rows: Integers) -> dict[int, Diagnosis]:
        """For the rows that are in an event, by their places in `rows`."""
        found, diagnoses = self._find(rows), {}
        for place in np.flatnonzero(found >= 0).tolist():
            event, own = self.events[self._numbers[found[place]]], self._places[found[place]]
            expected = np.nan if event.expected is None else float(event.expected[own])
            blamed = () if event.column is None else (Blame(event.column, expected),)
            originals = event.originals
            reason = event.text if originals is None else f"a copy of row {originals[own] + 1}"
            diagnoses[place] = Diagnosis(event.kind, reason, blamed, problem=event.text)
        return diagnoses

    def _find(self, rows: Integers) -> Integers:
        places = np.searchsorted(self.rows, rows)
        return np.where(np.append(self.rows, -1)[places] == rows, places, -1)


NO_EVENTS = Events()
