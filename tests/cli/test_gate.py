"""The summary's findings, and the exit status that a pipeline reads."""

import json
from pathlib import Path

import polars as pl
import pytest

from aloof import cli
from support.ledger import ledger, with_cells


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs a command beside orders.csv, with one broken total and 40 codes for missing."""
    monkeypatch.chdir(tmp_path)
    faults = {(3, "total"): 77777.0} | {(row, "weight"): -200.0 for row in range(100, 140)}
    with_cells(ledger(1000), faults).write_csv("orders.csv")
    return lambda command: (cli.run(command.split()), *capfd.readouterr())


def test_many_rows_with_one_problem_are_one_line(run):
    output = run("detect orders.csv")[1]
    assert output.startswith("41 outliers in the 1,000 rows of orders.csv (4.1%), in 2 findings.")
    (line,) = [line for line in output.splitlines() if "-200" in line]
    assert line.split()[:2] == ["batch", "40"]
    assert "Threshold" not in output
    assert "Threshold" in run("detect orders.csv --verbose")[1]


def test_findings_count_rows_from_1_in_files_and_in_json(run):
    summary = json.loads(run("detect orders.csv --json --findings found.csv")[1])
    (rule,) = [finding for finding in summary["findings"] if finding["kind"] == "rule"]
    assert rule["row"] == pl.read_csv("found.csv").filter(kind="rule")["row"].item() == 4
    assert len(summary["note_codes"]) == len(summary["notes"])


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 0),
        ("--fail-on typo,drift", 0),
        ("--fail-on typo --fail-on Rule", 3),
        ("--fail-on any", 3),
        ("--fail-above 4.1%", 0),
        ("--fail-above 4%", 3),
        ("--fail-above 0.04", 3),
        ("--fail-above 41", 0),
        ("--fail-above 0", 3),
        ("--fail-on rules", 2),
        ("--fail-above 1.5", 2),
    ],
)
def test_the_gate_judges_after_the_outputs_are_written(run, flags, status):
    found, _, errors = run(f"detect orders.csv -o out.csv {flags}")
    assert (found, "Failed: " in errors) == (status, status == 3)
    assert Path("out.csv").exists() == (status != 2)


def test_known_findings_are_counted_but_not_listed_and_fail_no_gate(run):
    run("detect orders.csv --findings seen.csv")
    status, output, _ = run("detect orders.csv --known seen.csv --fail-on any --fail-above 0")
    assert status == 0
    assert "of which 2 are known" in output
    assert "77777" not in output
    assert run("detect orders.csv --known seen.csv --findings seen.csv")[0] == 2


def test_a_column_that_has_gone_empty_fails_the_gate(run):
    ledger(600).write_csv("good.csv")
    ledger(300, seed=1).write_csv("healthy.csv")
    ledger(300, seed=1).with_columns(price=None).write_csv("broken.csv")
    run("detect good.csv --save orders.aloof")
    assert run("score orders.aloof healthy.csv --fail-on drift")[0] == 0
    status, output, _ = run("score orders.aloof broken.csv --fail-on drift")
    assert status == 3
    assert "price has gone empty" in output


def test_several_files_are_one_table(run):
    ledger(200).write_csv("more.csv")
    assert json.loads(run("detect orders.csv more.csv --json")[1])["rows"] == 1200


@pytest.mark.parametrize("command", ["detect absent.csv", "detect orders.csv --tpo 3"])
def test_under_json_an_error_is_json_too(run, command):
    status, output, errors = run(f"{command} --json")
    assert status == 2
    assert json.loads(output).keys() == {"error", "code"}
    assert "Error" in errors
