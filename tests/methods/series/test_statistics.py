import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aloof.engine import SearchSettings
from aloof.methods.series import clock, robust
from aloof.methods.series.peers import nearest_peers
from aloof.methods.series.readings import group_quantile
from aloof.methods.series.shapes import window_distances
from reference import naive_series


@pytest.mark.parametrize("seed", range(20))
def test_running_statistics_equal_their_definitions(seed):
    random = np.random.default_rng(seed)
    lines = random.normal(0, 3, (3, random.integers(12, 90))).round(seed % 2)
    lines[random.random(lines.shape) < np.array([[0], [0.2], [0.9]])] = np.nan
    each_side, lag = random.integers(1, 12, 2).tolist()
    low, high = robust.middle_neighbours(lines, each_side, lag)
    with np.errstate(invalid="ignore"):
        means = robust.running_mean(lines, lag)
    maxima = robust.running_maximum(lines, each_side)
    for number, line in enumerate(lines):
        expected = naive_series.middle_neighbours(line, each_side, lag)
        assert_array_equal((low[number], high[number]), expected)
        assert_allclose(means[number], naive_series.running_mean(line, lag), atol=1e-9)
        assert_array_equal(maxima[number], naive_series.running_maximum(line, each_side))
    assert_array_equal(robust.median(lines[:2]), np.nanmedian(lines[:2], axis=1))


def test_a_wide_running_median_follows_a_ramp_and_ignores_spikes():
    ramp = np.arange(3000.0)[None]
    spiky = np.where(ramp % 97 == 0, 1e9, ramp)
    assert_allclose(robust.running_median(spiky, 300)[0, 200:-200], ramp[0, 200:-200], atol=2)


def test_group_quantiles_equal_numpys():
    random = np.random.default_rng(0)
    groups, values = np.sort(random.choice([0, 1, 3], 200)), random.integers(0, 30, 200) / 2
    expected = [np.quantile(values[groups == g], 0.75, method="lower") for g in (0, 1, 3)]
    assert_array_equal(group_quantile(values, groups, 4, 0.75), np.insert(expected, 2, np.nan))


def test_window_distances_equal_brute_force_for_each_line():
    lines = np.random.default_rng(0).normal(size=(3, 400)).cumsum(axis=1)
    distances, stride = window_distances(lines, 16, SearchSettings(threads=1))
    assert stride == 2
    assert_allclose(distances, [naive_series.window_distances(line) for line in lines], rtol=1e-7)


def test_peers_are_the_most_alike_even_among_copies():
    random = np.random.default_rng(0)
    lines = np.repeat(random.normal(size=(3, 60)), 9, axis=0)
    lines[9:] += random.normal(0, 0.1, (18, 60))
    peers = nearest_peers(lines, SearchSettings(threads=1))
    for line, own in enumerate(peers.tolist()):
        assert sorted([line, *own]) == list(range(line // 9 * 9, line // 9 * 9 + 9))


def test_times_move_to_a_zone_across_its_change_of_clocks():
    utc = np.array(["2024-03-31T00:30", "2024-03-31T01:00", "2024-07-01T12:00"], "M8[s]")
    local = clock.in_zone(utc.astype(float), "UTC", "Europe/Berlin")
    assert ((local - utc.astype(float)) / 3600).tolist() == [1, 2, 2]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(300, "5 minutes"), (360_000, "100 hours"), (604_800, "1 week"), (0.25, "0.25 seconds")],
)
def test_durations_are_spelled_in_a_fitting_unit(seconds, text):
    assert clock.spell_duration(seconds) == text
