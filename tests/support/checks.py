"""Runs some of the default's checks on a table, without the rest of the pipeline."""

import json

import numpy as np
import polars as pl

from aloof.engine import SearchSettings
from aloof.engine.distance import Metric
from aloof.methods.auto.check import THRESHOLD, CheckContext
from aloof.methods.auto.suite import CheckSuite
from aloof.table import read_table


def matrix_of(table):
    rows = np.column_stack([column.values for column in table.columns])
    for place, column in enumerate(table.columns):
        rows[column.unreadable, place] = np.inf
    return rows


def as_saved(state):
    """The state as it comes back from a file. Fails unless it is arrays and strict JSON."""
    if isinstance(state, dict):
        return {key: as_saved(value) for key, value in state.items()}
    if isinstance(state, list):
        return [as_saved(value) for value in state]
    if isinstance(state, np.ndarray):
        return state.copy()
    return json.loads(json.dumps(state, allow_nan=False))


class Checked:
    """The checks are saved and opened before they are used, so that every test covers that too."""

    def __init__(self, data, *kinds, sample_size=None):
        self.table = read_table(pl.DataFrame(data, strict=False))
        self.rows, self.columns = matrix_of(self.table), self.table.columns
        metric = Metric.minkowski(len(self.columns))
        self.context = CheckContext(self.columns, len(self.rows), metric, SearchSettings(threads=1))
        self.sample = np.random.default_rng(0).permutation(self.rows)[:sample_size]
        learned = CheckSuite.learn(self.sample, self.context, kinds)
        self.suite = CheckSuite.from_state(as_saved(learned.to_state()), self.context)

    def later(self, data):
        table = read_table(pl.DataFrame(data, strict=False), schema=self.table.schema)
        self.rows, self.columns = matrix_of(table), table.columns
        self.suite = self.suite.for_later_table(self.columns)
        return self

    @property
    def scores(self):
        return self.suite.score(self.rows)

    @property
    def flagged(self):
        return np.flatnonzero(self.scores > THRESHOLD).tolist()

    @property
    def diagnoses(self):
        return self.suite.diagnose(self.rows[self.flagged], self.columns)

    @property
    def problems(self):
        return {diagnosis.problem for diagnosis in self.diagnoses}

    @property
    def blamed(self):
        return [self.columns[diagnosis.blamed[0].column].name for diagnosis in self.diagnoses]

    @property
    def rules(self):
        checks = [check for check in self.suite.checks if check.kind == "rule"]
        return {rule["rule"] for check in checks for rule in check.describe(self.columns)}
