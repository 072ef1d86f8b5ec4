import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aloof
from aloof import AloofError
from aloof.methods import METHODS
from aloof.methods.db import DistanceBased
from aloof.stats.thresholds import Cut


def flags(scores, **cut):
    scores = np.array(scores, dtype=float)
    return (scores > Cut(**cut).place(scores, own=np.inf)).astype(int).tolist()


@pytest.mark.parametrize(
    ("scores", "cut", "expected"),
    [
        ([1, 4, 2, 3], {"top": 2}, [0, 1, 0, 1]),
        ([1, 4, 2, 3], {"top": 4}, [1, 1, 1, 1]),
        ([1, 4, 2, 3], {"threshold": 3}, [0, 1, 0, 0]),
        ([1, 4, 2, 3], {"contamination": 0.01}, [0, 1, 0, 0]),
        ([1, np.nan, np.nan, 3], {"contamination": 0.5}, [0, 0, 0, 1]),
        ([9, 1, 1, 1, 9], {"top": 1}, [1, 0, 0, 0, 1]),
        ([9, 1, 1, 1, 0], {"top": 2}, [1, 0, 0, 0, 0]),
        ([5, 5, 5, 5], {"top": 1}, [0, 0, 0, 0]),
        ([5, 5, 5, 5], {"top": 4}, [0, 0, 0, 0]),
    ],
)
def test_cuts(scores, cut, expected):
    assert flags(scores, **cut) == expected


@pytest.mark.parametrize("share", [0.07, np.float32(0.07), np.float64(0.07)])
def test_contamination_is_counted_exactly(share):
    assert sum(flags(range(100), contamination=share)) == 7


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 6), min_size=2, max_size=20), st.data())
def test_a_tie_is_flagged_whole_unless_it_reaches_the_median(values, data):
    top = data.draw(st.integers(1, len(values) - 1))
    scores = np.array(values, dtype=float)
    last, following = np.sort(scores)[::-1][top - 1 : top + 1]
    ordinary = last == following and last <= np.median(scores)
    expected = scores > last if ordinary else scores >= last
    assert flags(scores, top=top) == expected.tolist()
    note = Cut(top=top).explain_tie(scores, Cut(top=top).place(scores, 0))
    assert (note is None) == (expected.sum() == top)


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        ({"top": 0}, "top must be"),
        ({"top": 1.5}, "top must be"),
        ({"top": 9}, "only 3 rows"),
        ({"contamination": 5}, "contamination must be"),
        ({"contamination": "auto"}, "Leave it out"),
        ({"threshold": float("nan")}, "finite"),
        ({"top": 1, "threshold": 2}, "top and threshold"),
    ],
)
def test_senseless_cuts_are_refused(cut, message):
    with pytest.raises(AloofError, match=message):
        flags([1, 2, 3], **cut)


def test_a_share_of_m_in_n_is_m_rows():
    for rows in [*range(2, 120), 999_983, 10**9 + 7]:
        for count in {*range(1, min(rows // 2, 60) + 1), rows // 3 or 1, rows // 2}:
            assert Cut(contamination=count / rows).count(rows) == count
            assert DistanceBased(fraction=1 - count / rows).count_limit(rows) == count
    assert Cut(contamination=np.float32(0.07)).count(100) == 7
    assert Cut(contamination=0.0700001).count(100) == 8


@pytest.mark.parametrize(("method", "options"), [("knn", {"n_neighbors": 2}), ("db", {})])
def test_one_row_in_eleven(method, options):
    result = aloof.detect(np.arange(11.0) ** 2, method, contamination=1 / 11, **options)
    assert result.is_outlier.sum() == 1


@pytest.mark.parametrize(("method", "options"), [("loop", {"n_neighbors": 5}), ("zscore", {})])
def test_methods_know_the_fewest_rows_in_which_they_can_flag(method, options):
    fewest = METHODS[method].fewest_rows_to_flag
    for rows in (fewest - 1, fewest):
        result = aloof.detect(np.r_[np.arange(rows - 1), 1e6], method, **options)
        assert result.is_outlier.sum() == (rows == fewest)
