"""A row's peers: the sampled rows in its leaves of a forest, or those that share its key.

Only summaries of them are kept.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.encoding import Coding, EncodedRows, require, saved_array
from aloof.methods.expected.growing import (
    ABOVE,
    BELOW,
    CHILD,
    COUNT,
    FEATURE,
    FIRST_CODE,
    MODE_CODES,
    MODE_COUNTS,
    RARE_CODE,
    SPLIT,
    SUMMARY_WIDTH,
    Bytes,
    Singles,
    Workspace,
    descend,
    grow_tree,
    summarise_groups,
)
from aloof.methods.row_hashes import hash_rows
from aloof.runtime.arrays import Flags, Floats, Integers

NO_KEY = -1
_MOST_NODES = 1023
_MOST_FEATURES = 12
_CUT_SHIFTS = (0.05, -0.05, 0.025, -0.025)  # as shares of a column's bins
_SHORTLIST_CELLS, _FEWEST_SHORTLIST_ROWS = 20_000_000, 512  # over all of a table's columns
_SIGNIFICANCE = 2.0  # The best of all features must gain this times the log of rows by features.
_MOST_KEYS, _KEY_ROWS = 128, 4096
_LEAST_KEY_GAIN = 0.02
_FEWEST_ODD, _ODD_SHARE = 4, 0.2  # of a segment's rows


@dataclass(frozen=True)
class KeyPeers:
    """The rows with the same value in a key column or, without a key, all the rows."""

    counts_own_row: ClassVar[int] = 1

    key: int
    summaries: Singles  # one for each code of the key

    @classmethod
    def learn(cls, cells: EncodedRows, key: int, targets: Floats, codes: Integers) -> Self:
        order = _rising(targets)
        if key == NO_KEY:
            sizes = np.array([len(order)])
        else:
            order = order[np.argsort(cells.codes[key, order].astype(np.uint16), kind="stable")]
            sizes = np.bincount(cells.codes[key, order], minlength=len(cells.codings[key].counts))
        summaries = np.zeros((len(sizes), SUMMARY_WIDTH), np.float32)
        summarise_groups(targets, codes, order, sizes.cumsum(), summaries)
        if key != NO_KEY:
            summaries[RARE_CODE if cells.nominal[key] else slice(FIRST_CODE)] = 0
        return cls(key, summaries)

    def leaves(self, cells: EncodedRows) -> Integers:
        if self.key == NO_KEY:
            return np.zeros((1, len(cells.folds)), np.int32)
        return cells.codes[self.key : self.key + 1]

    def importances(self, cells: EncodedRows) -> Floats:
        """For each column and row, how much the choice of peers rests on that cell."""
        importances = np.zeros(cells.codes.shape)
        importances[self.key] = self.key != NO_KEY
        return importances

    def to_state(self) -> State:
        return {"key": self.key, "summaries": self.summaries}

    @classmethod
    def from_state(cls, state: State, codings: list[Coding], column: int) -> Self:
        key = int(state["key"])
        require(NO_KEY <= key < len(codings))
        count = 1 if key == NO_KEY else len(codings[key].counts)
        return cls(key, _saved_summaries(state["summaries"], count, codings[column]))


@dataclass(frozen=True)
class Forest:
    """Pairs of trees, each grown on one half of the sample. A row consults those that lack it."""

    counts_own_row: ClassVar[int] = 0

    roots: Integers  # for each pair, that of the tree for each half
    nodes: Integers
    routes: Bytes  # for each split on a category, the side that each of its bins takes
    summaries: Singles  # one for each node

    @classmethod
    def learn(
        cls,
        cells: EncodedRows,
        column: int,
        targets: Floats,
        codes: Integers,
        pairs: int,
        halves: Bytes,
    ) -> Self | None:
        """None if no other column tells anything about the targets."""
        grower = _Grower(cells, codes)
        features = grower.shortlist(column, targets)
        if not len(features):
            return None
        order, trees = _rising(targets), []
        for pair in range(pairs):
            if cells.nominal[column]:  # Levels have no order, so each pair of trees draws one.
                drawn = hash_rows(cells.values[column, :, None], np.array([1 + pair])) >> 44
                targets = np.where(np.isnan(targets), np.nan, drawn * (codes >= FIRST_CODE))
                order = _rising(targets)
            sides = (halves[order] >> pair) & 1
            if sides.all() or not sides.any():
                return None
            trees += [grower.grow(features, targets, order[sides != side]) for side in (0, 1)]
        sizes = [len(nodes) for nodes, _, _ in trees]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        nodes, routes, summaries = map(np.concatenate, zip(*trees, strict=True))
        is_inner = nodes[:, CHILD] > 0
        nodes[:, CHILD] += np.repeat(roots, sizes) * is_inner
        if cells.nominal[column]:
            # Where categories overlap, a leaf is pure only because its cuts were chosen so. With
            # each pair's cuts moved another way, a row near one finds its like in some tree.
            shifts = np.repeat(np.resize(_CUT_SHIFTS, pairs).repeat(2), sizes) * is_inner
            edge_counts = np.array([len(coding.edges) for coding in cells.codings])
            shifts = (shifts * edge_counts[nodes[:, FEATURE]]).astype(np.int32)
            nodes[:, SPLIT] = np.maximum(nodes[:, SPLIT] + shifts, 0)
        on_levels = np.flatnonzero(is_inner & cells.nominal[nodes[:, FEATURE]])
        nodes[on_levels, SPLIT] = np.arange(1, len(on_levels) + 1)
        routes = np.vstack([np.zeros_like(routes[:1]), routes[on_levels]])  # The first is a leaf's.
        return cls(roots.reshape(pairs, 2), nodes, routes, summaries)

    def leaves(self, cells: EncodedRows) -> Integers:
        reached = self._roots_for(cells)
        for line in reached:
            self._descend(cells, line, _MOST_NODES)
        return reached

    def importances(self, cells: EncodedRows) -> Floats:
        """For each column and row, how much its splits narrowed the row's peers."""
        importances, rows = np.zeros(cells.codes.shape), np.arange(len(cells.folds))
        summaries = self.summaries.astype(np.float64)
        variety = 1 - summaries[:, MODE_COUNTS] / summaries[:, COUNT]
        widths = variety * (summaries[:, BELOW] + summaries[:, ABOVE] + 1e-3)
        for reached in self._roots_for(cells):
            while True:
                parents = reached.copy()
                self._descend(cells, reached, 1)
                if (parents == reached).all():
                    break
                change = np.abs(widths[parents] - widths[reached])
                importances[self.nodes[parents, FEATURE], rows] += change
        return importances

    def _roots_for(self, cells: EncodedRows) -> Integers:
        return np.array(
            [own.take((cells.folds >> pair) & 1) for pair, own in enumerate(self.roots)]
        )

    def _descend(self, cells: EncodedRows, reached: Integers, steps: int) -> None:
        moving = np.empty_like(reached)
        descend(cells.bins, cells.nominal, self.nodes, self.routes, steps, reached, moving)

    def to_state(self) -> State:
        return {
            "roots": self.roots,
            "nodes": self.nodes,
            "routes": self.routes,
            "summaries": self.summaries,
        }

    @classmethod
    def from_state(cls, state: State, codings: list[Coding], column: int) -> Self:
        roots = saved_array(state["roots"], np.int32, -1, 2)
        nodes = saved_array(state["nodes"], np.int32, -1, 3)
        routes = saved_array(state["routes"], np.uint8, -1, -1)
        features, splits, children = nodes.T
        require(0 < len(roots) <= 8 and 0 <= roots.min() <= roots.max() < len(nodes))
        require(nodes.min() >= 0 and features.max() < len(codings))
        require(((children == 0) | (children > np.arange(len(nodes)))).all())
        require(children.max() + 1 < max(len(nodes), 2) and routes.size and routes.max() <= 2)
        used, places = np.unique(features, return_inverse=True)
        level_bins = np.array([codings[feature].level_bins for feature in used])[places]
        on_levels = level_bins > 1
        require(level_bins.max() <= routes.shape[1] and (splits[on_levels] < len(routes)).all())
        summaries = _saved_summaries(state["summaries"], len(nodes), codings[column])
        return cls(roots, nodes, routes, summaries)


class _Grower:
    """The arrays that `grow_tree` fills, made once for a forest."""

    def __init__(self, cells: EncodedRows, codes: Integers) -> None:
        self.cells, self.codes = cells, codes
        self.work = Workspace.for_rows(len(codes))
        self.nodes = np.empty((_MOST_NODES, 3), np.int32)
        self.bounds = np.empty((_MOST_NODES, 2), np.int64)
        level_bins = [
            cells.codings[column].level_bins for column in np.flatnonzero(cells.nominal).tolist()
        ]
        self.routes = np.empty((_MOST_NODES, max(level_bins, default=1)), np.uint8)
        self.summaries = np.empty((_MOST_NODES, SUMMARY_WIDTH), np.float32)
        self.gains = np.zeros(len(cells.codings))

    def shortlist(self, column: int, targets: Floats) -> Integers:
        """The columns that best split the targets, best first, or none if that may be chance."""
        width = len(self.cells.codings)
        others = np.delete(np.arange(width), column)
        order = _rising(targets[: max(_SHORTLIST_CELLS // width**2, _FEWEST_SHORTLIST_ROWS)])
        if not (len(order) and len(others)):
            return others[:0]
        self.grow(others, targets, order, most_nodes=3)
        gains = self.gains[: len(others)]
        if gains.max() < _SIGNIFICANCE * math.log(len(order) * len(others)):
            return others[:0]
        return others[np.argsort(-gains, kind="stable")[:_MOST_FEATURES]]

    def grow(
        self, features: Integers, targets: Floats, order: Integers, most_nodes: int = _MOST_NODES
    ) -> tuple[Integers, Bytes, Singles]:
        count = grow_tree(
            bins=self.cells.bins,
            nominal=self.cells.nominal,
            features=features,
            targets=targets,
            codes=self.codes,
            order=order,
            work=self.work,
            nodes=self.nodes[:most_nodes],
            bounds=self.bounds,
            routes=self.routes,
            summaries=self.summaries,
            gains=self.gains,
        )
        return self.nodes[:count].copy(), self.routes[:count].copy(), self.summaries[:count].copy()


def best_keys(cells: EncodedRows) -> Integers:
    """For each column, the other whose equal values best mean equal or close ones, or NO_KEY."""
    width = len(cells.codings)
    size = min(max(_SHORTLIST_CELLS // (width * min(width, _MOST_KEYS)), 256), _KEY_ROWS)
    codes = cells.codes[:, :size].T.astype(np.uint16, order="C")
    bins = cells.bins[:, :size].T.astype(np.int16, order="C")

    def agreement(these: Integers, those: Integers) -> tuple[Floats, Floats]:
        own = codes[these]
        equal = ((own == codes[those]) & (own >= FIRST_CODE)).sum(axis=0, dtype=np.int32)
        apart = np.abs(bins[these] - bins[those]).sum(axis=0, dtype=np.int32)
        return equal / len(these), apart / len(these)

    rows = np.arange(len(codes))
    usually_equal, usually_apart = agreement(rows, np.roll(rows, 1))
    keys, best_gains = np.full(width, NO_KEY), np.zeros(width)
    repeats = np.array([coding.counts[FIRST_CODE:].sum() for coding in cells.codings])
    for key in np.lexsort((-repeats, ~cells.nominal))[:_MOST_KEYS]:
        order = np.argsort(codes[:, key], kind="stable")
        own = codes[order, key]
        pairs = np.flatnonzero((own[1:] == own[:-1]) & (own[1:] != RARE_CODE))
        if len(pairs) < len(rows) / 8 or not len(pairs):
            continue
        equal, apart = agreement(order[pairs], order[pairs + 1])
        gains = (equal - usually_equal) / (1 - usually_equal + 1e-9)
        gains += ~cells.nominal * (usually_apart - apart) / (2 * usually_apart + 1e-9)
        gains = (gains - 3 / math.sqrt(len(pairs))) * len(pairs) / len(rows)
        gains[key] = 0
        is_better = gains > np.maximum(best_gains, _LEAST_KEY_GAIN)
        keys[is_better], best_gains[is_better] = key, gains[is_better]
    return keys


def key_of_segments(cells: EncodedRows, column: int, is_odd: Flags) -> int:
    """A category of which some levels are odd in many of their rows, or NO_KEY.

    Such a small segment, like wholesale among retail, is too rare for a forest to set apart.
    """
    best, most = NO_KEY, 0
    for key in np.flatnonzero(cells.nominal).tolist() if is_odd.sum() >= _FEWEST_ODD else ():
        sizes = cells.codings[key].counts[FIRST_CODE:]
        odd = np.bincount(cells.codes[key, is_odd], minlength=len(sizes) + FIRST_CODE)[FIRST_CODE:]
        explained = odd[(odd >= _FEWEST_ODD) & (odd >= _ODD_SHARE * sizes)].sum()
        if key != column and explained > most:
            best, most = int(key), explained
    return best


def _rising(targets: Floats) -> Integers:
    """The rows that have a target, from the lowest."""
    filled = np.flatnonzero(~np.isnan(targets))
    return filled[np.argsort(targets[filled])]


def _saved_summaries(saved: object, count: int, coding: Coding) -> Singles:
    summaries: Singles = saved_array(saved, np.float32, count, SUMMARY_WIDTH)
    codes = summaries[:, MODE_CODES:MODE_COUNTS]
    require(np.isfinite(summaries).all() and 0 <= codes.min() <= codes.max() < len(coding.counts))
    return summaries
