import pytest

from support.checks import Checked

CITIES = ["Boston", "Denver", "New York", "Seattle"]


def with_rare(common, *rare, copies=100):
    return {"name": [*rare, *common * copies]}


def test_a_typo_is_given_its_spelling():
    checked = Checked(with_rare(CITIES, "Bostno", "Tulsa"), "typo")
    assert checked.flagged == [0]
    (diagnosis,) = checked.diagnoses
    assert diagnosis.reason == "name Bostno; probably a typo for Boston"
    assert checked.columns[0].show(diagnosis.blamed[0].expected) == "Boston"


@pytest.mark.parametrize(
    "typo", ["Bostn", "Bosston", "Bosten", "oBston", "B0ston", "NewYork", "New-York", "Seattl"]
)
def test_each_slip_is_found(typo):
    assert Checked(with_rare(CITIES, typo), "typo").flagged == [0]


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        (["A1", "B7"], "A2"),
        (["N123", "K900"], "N124"),
        (["route 12", "depot"], "route 21"),
        (["route 12", "depot"], "route 1"),
        (["Zone A", "Centre"], "Zone B"),
        (["TypeA", "Other"], "TypeC"),
        (["Plan", "Other"], "PlanB"),
        (["Stage III", "None seen"], "Stage II"),
        (["XXL", "M"], "XXXL"),
        (["AAA", "BBB"], "BBB+"),
        (["F", "M"], "X"),
        (["typea", "typeb"], "typec"),
        (["1.5 litre", "can"], "15 litre"),
        (["Austria", "Peru"], "Australia"),
    ],
)
def test_codes_that_differ_by_a_character_are_no_typos(common, rare):
    assert Checked(with_rare(common, rare), "typo").flagged == []


def test_among_many_rare_names_a_short_one_may_be_alike_by_chance():
    rare = [f"{a}{b}ovia" for a in ("Al", "Bor", "Cas", "Dru") for b in ("m", "nt", "rsk", "quiz")]
    assert Checked(with_rare(["Iran", "Chile"], "Iraq", *rare), "typo").flagged == []


def test_a_repeated_typo_is_one_finding():
    checked = Checked(with_rare(CITIES, *["Seatle"] * 6), "typo")
    assert checked.flagged == list(range(6))
    assert len(checked.problems) == 1


def test_a_typo_in_a_later_table_is_found():
    checked = Checked(with_rare(CITIES), "typo").later({"name": ["Tulsa", "Denvre", "Denver"]})
    assert checked.flagged == [1]
    assert checked.diagnoses[0].reason == "name Denvre; probably a typo for Denver"
