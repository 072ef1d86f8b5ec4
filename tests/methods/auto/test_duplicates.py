import numpy as np
import polars as pl
import pytest

import aloof
from aloof.methods.auto.duplicates import find_duplicates
from aloof.methods.in_memory import InMemory
from support.checks import Checked


@pytest.fixture
def random():
    return np.random.default_rng(5)


def duplicates(data, sample_size=16_384, derived=()):
    checked = Checked(data)
    event = find_duplicates(InMemory(checked.rows, checked.context), sample_size, derived)
    return event.rows.tolist() if event else []


def payments(random, rows):
    return {
        "day": np.datetime64("2024-01-01") + random.integers(0, 365, rows),
        "shop": random.choice(list("ABCDEFGH"), rows),
        "amount": random.lognormal(4, 1, rows).round(2),
    }


def with_copies(data, rows):
    return {name: np.append(values, values[rows]) for name, values in data.items()}


@pytest.mark.parametrize("rows", [60, 1000])
def test_the_later_copy_is_flagged(random, rows):
    assert duplicates(with_copies(payments(random, rows), [3, 40])) == [rows, rows + 1]


def test_copies_are_found_though_the_sample_has_none(random):
    data = payments(random, 20_000) | {"weight": random.normal(size=20_000).round(3)}
    assert duplicates(with_copies(data, [3, 40]), sample_size=2000) == [20_000, 20_001]


def test_a_table_that_was_pasted_twice_is_found(random):
    data = {name: random.normal(size=200).round(3) for name in "abc"}
    assert duplicates(with_copies(data, slice(None))) == list(range(200, 400))


def test_a_common_charge_may_repeat_and_a_rare_one_may_not(random):
    data = payments(random, 3000)
    data["shop"][:1000], data["amount"][:1000] = "A", 3.62
    assert duplicates(with_copies(data, [2000, 2001, 2002])) == [3000, 3001, 3002]


def test_a_fee_that_is_paid_for_several_people_again_and_again_is_no_fault(random):
    data = payments(random, 300) | {"card": random.integers(0, 200, 300).astype(str)}
    data["card"] = np.char.add("C", data["card"])
    data["amount"][:6] = 350
    assert duplicates(with_copies(data, [0, 1, 2, 3, 4, 5, 99])) == list(range(300, 307))
    assert duplicates(with_copies(data, [0, 0, 1, 1, 1, 2, 3, 4, 4, 5, 99])) == [310]


@pytest.mark.parametrize("sample_size", [16_384, 2000])
def test_copies_by_chance_are_not_flagged(random, sample_size):
    rows = 20_000
    day = payments(random, rows)["day"]
    quantity, price = random.integers(1, 30, rows), random.integers(100, 400, rows) / 100
    mostly_zero = random.lognormal(size=(rows, 5)) * (random.random((rows, 5)) < 0.1)
    tables = [
        random.normal(size=(rows, 2)).round(2),
        random.normal(size=(rows, 3)).round(2),
        random.poisson(3, (rows, 8)),
        mostly_zero,
        {"day": day, "a": mostly_zero[:, 0], "b": mostly_zero[:, 1]},
        {"day": day, "price": price, "band": price // 0.1},
    ]
    for table in tables:
        assert duplicates(table, sample_size) == []
    ledger = {"day": day, "quantity": quantity, "price": price, "total": quantity * price}
    assert duplicates(ledger, sample_size, derived=[3]) == []


def test_amounts_that_crowd_together_for_each_vendor_may_repeat(random):
    vendor = np.repeat(np.arange(8), 50)
    for _ in range(20):
        amount = (10 * 2.0**vendor * random.uniform(0.8, 1.2, 400)).round(2)
        assert duplicates({"vendor": [f"v{v}" for v in vendor], "amount": amount}) == []


def test_copies_are_one_finding_in_memory_on_disk_and_in_a_later_table(random, tmp_path):
    data = payments(random, 9000) | {"weight": random.normal(size=9000).round(3)}
    frame = pl.DataFrame(with_copies(data, [3, 40]))
    frame.write_parquet(path := tmp_path / "payments.parquet")
    in_memory = aloof.detect(frame, checks="duplicate")
    on_disk = aloof.detect(path, checks="duplicate", memory="1MB")
    assert on_disk.details != in_memory.details
    for result in (in_memory, on_disk, in_memory.model.score(frame)):
        assert result.findings.filter(kind="duplicate")["rows"].to_list() == [2]
        result.write(tmp_path / "out.parquet")
        reasons = pl.read_parquet(tmp_path / "out.parquet")["outlier_reason"].to_list()
        assert reasons[9000:] == ["a copy of row 4", "a copy of row 41"]
    assert "duplicate" not in aloof.detect(frame, checks="rule").findings["kind"]


def test_exports_that_overlap_have_copies(random, tmp_path):
    frame = pl.DataFrame(payments(random, 300))
    frame[:160].write_csv(tmp_path / "first.csv")
    frame[150:].write_csv(tmp_path / "second.csv")
    flags = aloof.detect(tmp_path, checks="duplicate").is_outlier
    assert np.flatnonzero(flags).tolist() == list(range(160, 170))
