import aloof
from aloof.examples.fleet import write_example
from support.readings import found


def test_the_example_gives_its_planted_faults_in_both_files(tmp_path):
    write_example(tmp_path / "fleet.csv", is_later=False)
    write_example(tmp_path / "next.csv", is_later=True)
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
