import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aloof import AloofError
from aloof.stats.columns import ColumnStatistics, Term
from aloof.stats.scaling import SCALINGS, fit_scaling


def scaling_of(scale, rows):
    return fit_scaling(scale, ColumnStatistics(np.ascontiguousarray(rows, dtype=float)))


def scaled(scale, values):
    rows = np.array(values, dtype=float)[:, None]
    scaling = scaling_of(scale, rows)
    return ((rows - scaling.centre) * scaling.weights).ravel()


class InChunks(ColumnStatistics):
    def over_chunks(self, function, *given):
        return [function(chunk, *given) for chunk in np.array_split(self.rows, 7)]


WORKED = {
    "none": [-10, 0, 20, 30],
    "center": [-20, -10, 10, 20],
    "maxabs": [-0.3333, 0, 0.6667, 1],
    "sum": [-0.25, 0, 0.5, 0.75],
    "zscore": [-1.2649, -0.6325, 0.6325, 1.2649],
    "trimmed": [-1.2649, -0.6325, 0.6325, 1.2649],
    "minmax": [0, 0.25, 0.75, 1],
    "decimal": [-0.1, 0, 0.2, 0.3],
    "robust": [-1.3333, -0.6667, 0.6667, 1.3333],
}


@pytest.mark.parametrize("scale", SCALINGS)
def test_worked_example_with_and_without_a_gap(scale):
    assert scaled(scale, [-10, 0, 20, 30]) == pytest.approx(WORKED[scale], abs=1e-4)
    assert scaled(scale, [np.nan, -10, 0, 20, 30])[1:] == pytest.approx(WORKED[scale], abs=1e-4)


@pytest.mark.parametrize("scale", SCALINGS)
def test_order_and_chunks_change_no_bit(scale):
    random = np.random.default_rng(0)
    rows = random.standard_cauchy((5000, 3)) * [1, 1e-12, 1] + [0, 0, 1e9]
    rows[7, 0] = 1e12
    rows[random.random(rows.shape) < 0.05] = np.nan
    rows[:2000, 2] = np.nan  # In order, the first chunks then have no value in this column.
    first = scaling_of(scale, rows)
    for ordered in (rows, random.permutation(rows)):
        second = fit_scaling(scale, InChunks(ordered))
        assert first.centre.tolist() == second.centre.tolist()
        assert first.weights.tolist() == second.weights.tolist()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(float, st.tuples(st.integers(1, 30), st.just(2)), elements=st.floats(-1e150, 1e150)))
def test_statistics_equal_exact_arithmetic(rows):
    columns = ColumnStatistics(rows)
    sigma = columns.average(Term.SQUARED, columns.mean)
    for place, values in enumerate(rows.T):
        slack = np.abs(values).max() * 1e-24 + 1e-300
        mean = float(sum(map(Fraction, values)) / len(values))
        assert columns.mean[place] == pytest.approx(mean, rel=1e-14, abs=slack)
        expected = math.hypot(*(values - columns.mean[place])) / math.sqrt(len(values))
        assert sigma[place] == pytest.approx(expected, rel=1e-13, abs=1e-300)
        assert columns.median[place] == pytest.approx(np.median(values), rel=1e-15, abs=1e-300)


@pytest.mark.parametrize("rows", [3, 70_001, 200_000])
def test_median_of_long_columns(rows):
    random = np.random.default_rng(rows)
    values = np.c_[
        random.normal(size=rows), np.arange(rows), random.integers(0, 2, rows), np.arange(rows) % 64
    ]
    values[::3, 0] = np.nan
    assert ColumnStatistics(values).median.tolist() == np.nanmedian(values, axis=0).tolist()


@pytest.mark.parametrize("scale", sorted(SCALINGS.keys() - {"none", "center"}))
def test_constant_and_empty_columns_have_no_weight(scale):
    scaling = scaling_of(scale, [[0.1, np.nan, 1], [0.1, np.nan, 2], [0.1, np.nan, 4]])
    assert (scaling.weights > 0).tolist() == [False, False, True]
    assert np.isfinite(scaling.centre).all()


@pytest.mark.parametrize("scale", ["maxabs", "sum", "zscore", "minmax", "robust"])
@pytest.mark.parametrize("unit", [2.0**-900, 2.0**1000])
def test_extreme_units_change_nothing(scale, unit):
    values = np.array([-10.0, 0, 20, 31])
    assert scaled(scale, values * unit).tolist() == scaled(scale, values).tolist()


@pytest.mark.parametrize(("largest", "expected"), [(1000, 0.1), (999, 0.999), (0.05, 0.5)])
def test_decimal_scaling_stays_below_one(largest, expected):
    assert scaled("decimal", [0, -largest])[1] == pytest.approx(-expected)


def test_a_zero_sum_is_refused_by_name():
    rows = np.array([[1, 0.1], [2, 0.2], [3, -0.3]])
    with pytest.raises(AloofError, match="'change' sums to zero"):
        fit_scaling("sum", ColumnStatistics(rows), ["level", "change"])
