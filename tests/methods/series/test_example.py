import runpy
from pathlib import Path

import aloof
from support.readings import found

EXAMPLE = runpy.run_path(Path(__file__).parents[3] / "examples" / "make_fleet.py")


def test_the_example_gives_its_planted_faults_in_both_files(tmp_path):
    week = EXAMPLE["WEEK"]
    EXAMPLE["write_export"](tmp_path / "fleet.csv", range(8 * week))
    EXAMPLE["write_export"](tmp_path / "next.csv", range(8 * week, 12 * week))
    first = aloof.detect(tmp_path / "fleet.csv")
    for result in (first, first.model.score(tmp_path / "next.csv")):
        assert found(result, "kind", "group") == [
            ("spike", "Office 3"),
            ("missing", "Office 7"),
            ("stuck", "Bakery 5"),
            ("shift", "Shop 2"),
            ("shape", "Bakery 1"),
            ("shared", None),
        ]
