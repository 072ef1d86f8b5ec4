import json

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof import AloofError, SpatialOutlier
from aloof.cli import run
from reference import naive, naive_families
from support.awkward import seeded, tables

SIDE, PLANTED = 8, 9
AGGREGATES = {"mean": np.mean, "median": np.median}


@pytest.fixture
def town():
    """A generated grid whose rate rises to the east, with one western row at an eastern rate."""
    y, x = np.divmod(np.arange(SIDE**2), SIDE)
    rate = 10 * x + np.random.default_rng(0).normal(size=SIDE**2)
    rate[PLANTED] = 50
    ids = [f"{number:03}" for number in range(SIDE**2)]
    return pl.DataFrame({"id": ids, "x": x + 0.5, "y": y + 0.5, "rate": rate})


def adjacency(town):
    places = town["x", "y"].to_numpy()
    return naive.minkowski(places, places) == 1


def pairs(town):
    return [
        (town["id"][a], town["id"][b]) for a, b in np.argwhere(np.triu(adjacency(town))).tolist()
    ]


def gal(town, members, header=None):
    lines = [header or str(len(town))]
    for node, row in zip(town["id"], members, strict=True):
        lines += [f"{node} {row.sum()}", " ".join(town["id"].filter(row))]
    return "\n".join(lines)


def by_graph(town, edges, **options):
    return aloof.detect(town, "spatial", edges=edges, columns="rate", **options)


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("aggregate", AGGREGATES)
@seeded(30)
@given(tables(most_rows=120, most_columns=3, least_rows=15))
def test_coordinates_equal_the_definition(aggregate, table):
    places, random = table
    assume(len(np.unique(places, axis=0)) > 6)
    k, width = int(random.integers(1, 7)), places.shape[1]
    values = random.normal(size=(len(places), random.integers(1, 4))).round(1)
    new_places = np.r_[places[:3], places[:5] / 2 + places[5:10] / 2]
    new_values = random.normal(size=(8, values.shape[1]))
    members = naive.neighbourhoods(naive.minkowski(places, places), places, k)
    new_members = naive.neighbourhoods(naive.minkowski(new_places, places), places, k, fitted=False)
    # The coordinates need not come first.
    estimator = SpatialOutlier(
        k, coordinates=values.shape[1] + np.arange(width), aggregate=aggregate
    )
    estimator.fit(np.c_[values, places])
    definition = values, members, AGGREGATES[aggregate]
    assert_allclose(estimator.scores_, naive_families.spatial(*definition), atol=1e-9)
    expected = naive_families.spatial(*definition, new_values, new_members)
    assert_allclose(estimator.outlier_score(np.c_[new_values, new_places]), expected, atol=1e-9)


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_a_graph_equals_the_definition(town, aggregate, tmp_path):
    result = by_graph(town, pairs(town), aggregate=aggregate)
    values, members = town.select("rate").to_numpy(), adjacency(town)
    definition = values, members, AGGREGATES[aggregate]
    assert_allclose(result.scores, naive_families.spatial(*definition))
    assert_array_equal(
        by_graph(town[::-1], pairs(town), aggregate=aggregate).scores[::-1], result.scores
    )
    json.dumps(result.summary())

    result.model.save(tmp_path / "town.aloof")
    later = pl.concat([town, town[:1].with_columns(id=pl.lit("new"))])[::-1]
    scored = aloof.load(tmp_path / "town.aloof").score(later.with_columns(pl.col("rate") + 1))
    assert_allclose(scored.scores[:0:-1], naive_families.spatial(*definition, values + 1, members))
    assert {why: rows.tolist() for why, rows in scored.unscored.items()} == {
        "it has no neighbour with values": [0]
    }


def test_a_value_that_is_wrong_only_for_its_place_is_found(town):
    for where in ({"coordinates": "x,y"}, {"edges": pairs(town)}):
        result = aloof.detect(town, "spatial", columns="rate", **where)
        assert result.is_outlier.nonzero()[0].tolist() == [PLANTED]
        assert result.explain(PLANTED).reasons[0].column == "rate"
    assert aloof.detect(town, "zscore", columns="rate").scores[PLANTED] < 1


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("lon,lat", {}),
        ("lat,lon", {}),
        ("StationLat,StationLng", {}),
        ("a,b", {"geographic": True}),
    ],
)
def test_degrees_go_by_great_circles(names, options):
    random = np.random.default_rng(0)
    degrees, values = random.uniform([-180, -90], [180, 90], (150, 2)), random.normal(size=(150, 1))
    frame = pl.DataFrame(np.c_[degrees, values], ["lon", "lat", "value"]).with_columns(
        StationLng="lon", StationLat="lat", a="lon", b="lat"
    )
    members = naive.neighbourhoods(naive_families.great_circles(degrees, degrees), degrees, 8)
    result = aloof.detect(frame, "spatial", coordinates=names, columns="value", **options)
    assert_allclose(result.scores, naive_families.spatial(values, members))
    flat = aloof.detect(frame, "spatial", coordinates=names, columns="value", geographic=False)
    assert not np.allclose(flat.scores, result.scores)


def test_a_pole_is_one_place_and_so_is_the_date_line():
    rows = [[0, 90, 1], [120, 90, 2], [180, 10, 3], [-180, 10, 4], [5, 5, 5]]
    estimator = SpatialOutlier(1, coordinates=[0, 1], geographic=True).fit(rows)
    assert estimator.details_["distinct_places"] == 3


def test_a_latitude_beyond_90_is_named(town):
    frame = town.rename({"x": "lon", "y": "lat"})
    model = aloof.detect(frame, "spatial", coordinates="lon,lat").model
    frame[4, "lat"] = 95
    with pytest.raises(AloofError, match=r"latitude 'lat' is 95 in row 5 \(004\)"):
        aloof.detect(frame, "spatial", coordinates="lon,lat")
    with pytest.raises(AloofError, match="is 95 in row 5"):
        model.score(frame)
    with pytest.raises(AloofError, match="is 95 in row 4"):
        SpatialOutlier(coordinates=["lon", "lat"]).fit(frame.drop("id"))


def test_every_way_to_write_the_edges_gives_the_same_scores(town, tmp_path):
    edges = pairs(town)
    untidy = [*edges, *(pair[::-1] for pair in edges[:9]), ("003", "003")]

    def lines(separator):
        return "".join(f"{a}{separator}{b}\n" for a, b in untidy)

    pl.DataFrame(untidy, orient="row").write_parquet(tmp_path / "edges.parquet")
    pl.DataFrame(untidy, orient="row").write_excel(tmp_path / "edges.xlsx")
    for source in (
        written(tmp_path, "named.csv", "from,to\n" + lines(",")),
        written(tmp_path, "bare.csv", lines(";")),
        written(tmp_path, "spaces.edges", lines(" ")),
        written(tmp_path, "tabs.txt", "# Adjacent cells\n# From\tTo\n" + lines("\t")),
        tmp_path / "edges.parquet",
        tmp_path / "edges.xlsx",
        written(tmp_path, "old.gal", gal(town, adjacency(town))),
        written(tmp_path, "new.GAL", gal(town, adjacency(town), "0 64 town ID")),
        pl.DataFrame(untidy, orient="row"),
        np.array(untidy),
    ):
        assert_array_equal(by_graph(town, source).scores, by_graph(town, edges).scores, source)


def test_a_gal_file_keeps_its_directions(town, tmp_path):
    members = adjacency(town)
    members[PLANTED + 1, PLANTED] = False
    result = by_graph(town, written(tmp_path, "town.gal", gal(town, members)))
    assert_allclose(result.scores, naive_families.spatial(town.select("rate").to_numpy(), members))


def test_an_isolated_node_is_left_unscored(town):
    result = by_graph(town, [pair for pair in pairs(town) if "020" not in pair])
    assert np.isnan(result.scores).nonzero()[0].tolist() == [20]
    assert result.to_frame()["outlier_reason"][20] == "Not scored: it has no neighbour with values"


def test_a_row_with_a_gap_is_nobodys_neighbour(town):
    town[20, "rate"] = None
    rest = town.drop_nulls()
    expected = by_graph(rest, pairs(rest)).scores
    assert_array_equal(np.delete(by_graph(town, pairs(town)).scores, 20), expected)


def test_one_graph_serves_each_group(town):
    years = pl.concat([town.with_columns(year=pl.lit(year)) for year in ("a", "b")])
    expected = np.tile(by_graph(town, pairs(town)).scores, 2)
    assert_array_equal(by_graph(years, pairs(town), by="year").scores, expected)
    with pytest.raises(AloofError, match=r"'000' is in row 1.* and again in row 65"):
        by_graph(years, pairs(town))


def test_a_constant_or_dependent_attribute_adds_nothing(town):
    rows = town.drop("id").to_numpy()
    plain = SpatialOutlier(coordinates=[0, 1]).fit(rows)
    more = SpatialOutlier(coordinates=[0, 1]).fit(np.c_[rows, np.full(64, 0.1), 3 * rows[:, 2]])
    assert_allclose(more.scores_, plain.scores_, atol=1e-6)
    assert more.threshold_ == plain.threshold_ == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("e.csv", "a,b\n000,001\n001,7\n", "from '001' to '7' names '7', .* column 'id'"),
        ("e.csv", "000,7\n000,001\n001,002\n", "names '7'"),
        ("e.csv", "000,001,0.5\n001,002,0.5\n", "two columns"),
        ("e.gal", "3\n000 1\n001\n001 1\n000\n", "lists 2 nodes"),
        ("e.gal", "2\n000 1\n001\n001 2\n000\n", "damaged at the node '001'"),
    ],
)
def test_bad_edges_are_named(town, tmp_path, name, text, message):
    with pytest.raises(AloofError, match=message):
        by_graph(town, written(tmp_path, name, text), node="id")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either coordinates"),
        ({"coordinates": "x,y", "edges": "e.csv"}, "either coordinates"),
        ({"coordinates": "x,z"}, "no column 'z'"),
        ({"coordinates": "x,y,rate"}, "No column"),
        ({"coordinates": "x", "geographic": True}, "two coordinates"),
        ({"edges": "missing.gal"}, "missing.gal: No such file"),
        ({"edges": "e.csv", "n_neighbors": 3}, "Omit n_neighbors"),
        ({"edges": [("p", "q")]}, "names 'p'"),
    ],
)
def test_bad_options_are_named(town, options, message):
    with pytest.raises(AloofError, match=message):
        aloof.detect(town, "spatial", **options)


def test_the_command_line_takes_edges_and_never_overwrites_them(town, tmp_path, capsys):
    town.write_csv(tmp_path / "town.csv")
    text = "".join(f"{a},{b}\n" for a, b in pairs(town))
    edges = str(written(tmp_path, "edges.csv", text))
    command = ["detect", str(tmp_path / "town.csv"), "--method", "spatial", "--edges", edges]
    assert run([*command, "--columns", "rate", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["highest"][0]["row"] == PLANTED + 1
    assert run([*command, "-o", edges]) == 2
    assert (tmp_path / "edges.csv").read_text() == text
