"""The plots, as Plotly figures."""

import numpy as np
import polars as pl
import pytest

import aloof
from support.contract import sample_rows
from support.readings import office, series
from support.reports import faulty_fleet, faulty_ledger, page_data, pictured


@pytest.fixture(scope="module")
def result():
    return aloof.detect(faulty_ledger())


@pytest.mark.parametrize("cut", [{}, {"top": 400}, {"threshold": 1e9}, {"threshold": -1e9}])
def test_the_histogram_counts_every_row_on_its_own_side_of_the_cut(result, cut):
    recut = result.with_threshold(**cut)
    normal, flagged = recut.figures()["scores"].data
    assert (sum(normal.y), sum(flagged.y)) == ((~recut.is_outlier).sum(), recut.is_outlier.sum())
    assert max(normal.x, default=-np.inf) < recut.threshold < min(flagged.x, default=np.inf)


def test_the_scatter_plot_takes_the_columns_asked_for_and_any_date(result):
    table, figure = faulty_ledger(), result.figures(x="DAY", y="price")["scatter"]
    assert (figure.layout.xaxis.type, figure.layout.yaxis.title.text) == ("date", "price")
    for trace in figure.data:
        rows = table[np.array(trace.customdata) - 1]
        assert list(trace.y) == rows["price"].to_list()
        assert list(trace.x) == rows["day"].str.to_date("%d/%m/%Y").cast(str).to_list()
    with pytest.raises(aloof.AloofError, match="prize"):
        result.figures(x="prize")


def test_groups_have_their_own_names_and_colours():
    long = "The northern depot of the company, "
    table = faulty_ledger(600).with_columns(depot=np.array([f"{long}A", f"{long}B"] * 300))
    *groups, _ = aloof.detect(table, "knn", by="depot").figures()["scatter"].data
    assert len({trace.name for trace in groups}) == len({t.marker.color for t in groups}) == 2
    for trace in groups:
        assert {name[-1] for name in table["depot"][np.array(trace.customdata) - 1]} == {
            trace.name[-1]
        }


def test_a_series_is_drawn_against_time_with_its_band_and_events():
    values = office()
    values[300] += 60
    table = series(values)
    figure = aloof.detect(table).figures()["series"]
    low, high, readings, flagged = figure.data
    assert np.array_equal(np.array(readings.x, "datetime64[ms]"), table["time"])
    assert readings.y == pytest.approx(values, abs=1e-3)
    assert 0.9 < np.mean((np.array(low.y) <= values) & (values <= np.array(high.y))) < 1
    assert flagged.customdata == (301,)
    (shade,) = figure.layout.shapes
    assert np.datetime64(shade.x0) < np.datetime64(flagged.x[0]) < np.datetime64(shade.x1)


def test_a_long_series_keeps_its_outline_its_gaps_and_all_readings_near_a_finding(tmp_path):
    values = office(hours=40_000)
    values[30_012] += 60
    values[5000:5500] = np.nan
    data = page_data(aloof.detect(series(values).drop_nans()), tmp_path)
    first, _, readings, _ = data["curves"][0]["figure"]["data"]
    hours = (np.array(first["x"], "datetime64[h]") - np.datetime64("2024-01-01")).astype(int)
    drawn = np.array(readings["y"], float)
    assert len(drawn) < 12_000 and set(range(29_950, 30_080)) <= set(hours)
    assert (np.nanmin(drawn), np.nanmax(drawn)) == pytest.approx(
        (np.nanmin(values), np.nanmax(values))
    )
    assert hours[np.isnan(drawn)].tolist() == [4999]


def test_a_fleet_has_a_lane_for_each_series_with_an_event():
    figure = aloof.detect(faulty_fleet()).figures()["events"]
    lanes = figure.layout.yaxis.ticktext
    marks = {(t.name, lanes[t.y[0]], t.x[0][:10]) for t in figure.data if t.mode == "markers"}
    assert marks == {
        ("Spike", "meter-m3-x (1)", "2024-01-17"),
        ("Stuck value", "meter-m5-x (1)", "2024-01-09"),
        ("Gap", "meter-m8-x (1)", "2024-01-21"),
    }


def test_the_decision_graph_has_each_row_at_its_density_and_stars_the_centres():
    result, traces = pictured("peaks")
    detector = result._run.model.detectors[()]
    state, distinct_rows = detector.fit.state, detector.index.inverse
    for trace in traces.values():
        at = distinct_rows[np.array(trace.customdata, int) - 1]
        assert (list(trace.x), list(trace.y)) == (list(state["rho"][at]), list(state["delta"][at]))
    stars = distinct_rows[np.array(traces["Cluster centre"].customdata) - 1]
    assert sorted(stars) == sorted(state["centres"])


def test_the_gap_lies_between_the_flagged_factors_and_the_others():
    result, traces = pictured("angle")
    (gap,) = result.figures()["method"].layout.shapes
    assert (gap.y0, gap.y1) == pytest.approx((max(traces["Flagged"].y), min(traces["Normal"].y)))


def test_each_row_lies_in_a_cell_whose_colour_agrees_with_its_verdict():
    result, traces = pictured("db")
    cells = {name.partition(":")[0]: trace for name, trace in traces.items() if ":" in name}
    for (x, y, _), is_outlier in zip(sample_rows(), result.is_outlier, strict=True):
        (colour,) = (
            colour
            for colour, bars in cells.items()
            for left, base, height in zip(bars.x, bars.base, bars.y, strict=True)
            if left <= x < left + bars.width and base <= y < base + height
        )
        assert colour in (("White", "Yellow") if is_outlier else ("White", "Pink", "Red"))


def test_the_map_shades_the_rows_of_the_oddest_group_by_their_value():
    result, traces = pictured("spatial", by="half")
    rows = np.array(traces["Normal"].customdata) - 1
    assert set(rows % 2) == {result.ranked(1)[0] % 2}
    drawn = [traces["Normal"].marker.color, traces["Normal"].x, traces["Normal"].y]
    assert np.array_equal(np.transpose(drawn), sample_rows()[rows])


def test_without_a_map_each_value_stands_against_the_mean_of_its_neighbours():
    table = {
        "node": [f"n{n}" for n in range(30)],
        "level": [n + 40.0 * (n == 9) for n in range(30)],
    }
    edges = [(f"n{n}", f"n{n + 1}") for n in range(29)]
    figure = aloof.detect(pl.DataFrame(table), "spatial", edges=edges, top=1).figures()["method"]
    assert (figure.data[-1].x, figure.data[-1].y) == ((9,), (49,))
