"""The model of each cell: its kernels against their definitions, and what it must not depend on."""

import copy

import numpy as np
import pytest

from aloof.methods.expected import CellPredictor, Rows
from aloof.methods.expected.densities import POOLED_LINES, locate, node_table, pool, skewed_student
from aloof.methods.expected.encoding import Coding, EncodedRows
from aloof.methods.expected.growing import CENTRE, CHILD, COUNT, FEATURE, SPLIT, SUMMARY_WIDTH
from aloof.methods.expected.peers import Forest, KeyPeers
from aloof.runtime.threads import Workers

NOMINAL = np.array([True, True, False, False, False, False])


def table(count=1500, seed=0, errors=0):
    random = np.random.default_rng(seed)
    kind = random.integers(6, size=count)
    size = random.lognormal(kind / 2, 0.3).round(2)
    price = (size * (3 + kind % 2) * random.lognormal(0, 0.05, count)).round(2)
    rows = np.c_[kind, kind // 2, size, price, random.poisson(3, count), random.random(count)]
    rows[random.random(count) < 0.03, 2] = np.nan
    rows[np.arange(errors), 2 + np.arange(errors) % 2] *= random.uniform(2, 20, errors)
    return rows


def learn(rows, nominal=NOMINAL, threads=1):
    flags = {"nominal": nominal, "judged": np.ones_like(nominal), "bounded": np.zeros_like(nominal)}
    return CellPredictor.learn(Rows(rows), **flags, row_count=len(rows), workers=Workers(threads))


def odds(predictor, rows):
    """In the order of the table's columns."""
    lines = np.hstack([odds for _, odds, _ in predictor.odds(Rows(rows))])
    return lines[np.argsort(predictor.judged)].T


@pytest.fixture(scope="module")
def fitted():
    rows = table(errors=40)
    return rows, learn(rows)


def test_the_order_of_rows_and_columns_changes_no_bit(fitted):
    rows, predictor = fitted
    random = np.random.default_rng(1)
    order, columns = random.permutation(len(rows)), random.permutation(6)
    shuffled = learn(rows[order][:, columns], NOMINAL[columns], threads=2)
    assert (odds(shuffled, rows[:, columns]) == odds(predictor, rows)[:, columns]).all()


def test_a_row_has_the_same_odds_in_any_company(fitted):
    rows, predictor = fitted
    alone = np.vstack([odds(predictor, rows[[row]]) for row in range(20)])
    assert (alone == odds(predictor, rows)[:20]).all()


def test_removing_a_normal_row_changes_few_flags(fitted):
    rows, predictor = fitted
    before = odds(predictor, rows).sum(axis=1) > 70
    after = [odds(learn(np.delete(rows, row, 0)), rows).sum(axis=1) > 70 for row in (100, 200, 300)]
    assert before.sum() > 20
    assert np.mean([(flags != before).sum() for flags in after]) < before.sum() / 10


def test_sampled_rows_are_no_less_surprising_than_new_ones():
    predictor = learn(table(3000))
    seen, unseen = (np.log1p(odds(predictor, table(3000, seed))).mean() for seed in (0, 1))
    assert seen == pytest.approx(unseen, rel=0.05)


def test_rows_with_the_same_values_in_other_columns_are_not_copies():
    """If they were, some of them would be judged by the trees that were grown on them."""
    kinds = np.arange(300) % 3
    rows = np.c_[kinds, (kinds + 1) % 3, (kinds + 2) % 3].astype(float)
    rows[0] = 0, 2, 1
    assert odds(learn(rows, np.ones(3, bool)), rows)[0].max() > 100


def test_the_state_is_bounded_and_holds_few_values_of_a_continuous_column():
    rows = np.random.default_rng(0).normal(size=(30_000, 2)) @ [[1, 1], [0, 1]]
    held = np.concatenate(
        [np.ravel(a) for a in arrays_in(learn(rows, np.zeros(2, bool)).to_state())]
    )
    assert len(held) < 150_000
    assert np.isin(rows[:, 0].round(9), held.round(9)).sum() < 200


def arrays_in(state):
    if isinstance(state, np.ndarray):
        yield state
    elif isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            yield from arrays_in(part)


def test_a_damaged_state_is_refused(fitted):
    state = fitted[1].to_state()
    assert (odds(CellPredictor.from_state(state, 6), fitted[0]) == odds(*fitted[::-1])).all()
    damages = [("nodes", FEATURE), ("nodes", CHILD), ("roots", 0), ("summaries", 4)]
    for name, entry in damages:
        damaged = copy.deepcopy(state)
        views = (view for model in damaged["models"] for view in model["views"])
        next(view for view in views if "forest" in view)["forest"][name][0, entry] = 10**6
        with pytest.raises(ValueError, match="do not fit"):
            CellPredictor.from_state(damaged, 6)


def encoded(rows):
    resolutions = np.where(NOMINAL, 0.0, 1e9)
    codings = [
        Coding.learn(*own, is_bounded=False) for own in zip(rows.T, resolutions, strict=True)
    ]
    return EncodedRows.encode(codings, rows)


def midmean(values):
    return np.sort(values)[len(values) // 4 : len(values) - len(values) // 4].mean()


def test_each_row_reaches_the_node_that_a_plain_walk_does_in_a_tree_that_lacks_it():
    cells = encoded(table(600))
    targets = cells.values[3]
    forest = Forest.learn(cells, 3, targets, cells.codes[3], pairs=2, halves=cells.folds)

    def path(row, node):
        yield node
        while forest.nodes[node, CHILD]:
            feature, split, child = forest.nodes[node, [FEATURE, SPLIT, CHILD]]
            own = cells.bins[feature, row]
            side = forest.routes[split, own] if NOMINAL[feature] else own and 1 + (own > split)
            if not side:
                return
            yield (node := child + side - 1)

    assert len(forest.nodes) > 40
    for pair, leaves in enumerate(forest.leaves(cells)):
        halves, members = cells.folds >> pair & 1, {}
        for row, half in enumerate(halves):
            assert leaves[row] == list(path(row, forest.roots[pair, half]))[-1]
            for node in path(row, forest.roots[pair, 1 - half]):
                members.setdefault(node, []).append(row)
        for node, rows in members.items():
            assert forest.summaries[node, COUNT] == len(rows) >= 8
            assert forest.summaries[node, CENTRE] == pytest.approx(midmean(targets[rows]))


def test_a_lookup_summarises_the_rows_of_each_key():
    cells = encoded(table(600))
    lookup = KeyPeers.learn(cells, 0, cells.values[4], cells.codes[4])
    for code in np.unique(cells.codes[0]):
        own = cells.values[4, cells.codes[0] == code]
        counts = np.sort(np.bincount(own.astype(int)))[::-1]
        summary = lookup.summaries[code]
        assert summary[:2] == pytest.approx([len(own), midmean(own)])
        assert summary[-3:].tolist() == counts[:3].tolist()


@pytest.mark.parametrize("count", [0, 1, 2, 7, 128])
def test_locate_is_searchsorted(count):
    values, places = np.arange(-2.0, count + 2, 0.5), np.empty(2 * count + 8, np.int32)
    locate(np.arange(float(count)), values, places)
    assert places.tolist() == np.searchsorted(np.arange(count), values).tolist()


def test_the_skewed_density_adds_up_to_one():
    values = np.arange(-300, 300, 0.1)
    pooled, chances = np.ones((POOLED_LINES, len(values))), np.empty((2, len(values)))
    pooled[3] = 3
    skewed_student(values, np.full(len(values), 0.1), pooled, np.array([1.0, 4.0]), chances)
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_trees_that_agree_add_no_spread():
    summaries = np.zeros((1, SUMMARY_WIDTH), np.float32)
    summaries[0, [COUNT, CENTRE]] = 20, 1234.567
    pooled, leaves = np.empty((POOLED_LINES, 1)), np.zeros((2, 1), np.int32)
    pool(node_table(summaries, itself=0), leaves, np.ones(1, np.int32), pooled)
    assert pooled[:4, 0] == pytest.approx([20, 1234.567, 0, 0])
