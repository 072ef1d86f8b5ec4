import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import click
import numpy as np
import polars as pl
import pytest

import aloof
from aloof import cli
from aloof.cli import watcher
from aloof.cli.flags import Flag, given
from aloof.examples.meters import write_export
from aloof.messages import share_of
from aloof.methods import METHODS
from aloof.model import fit as fitting
from aloof.runtime.options import declared_options, option
from aloof.runtime.progress import current_watcher


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs a command beside loads.csv, in which meter M17 is odd. Gives status, output, errors."""
    monkeypatch.chdir(tmp_path)
    load, volts = np.random.default_rng(0).uniform([10, 228], [12, 232], (80, 2)).round(2).T
    load[17] = 120
    meters = [f"M{number}" for number in range(80)]
    pl.DataFrame({"meter": meters, "load": load, "volts": volts}).write_csv("loads.csv")
    return lambda command: (cli.run(command.split()), *capfd.readouterr())


def test_the_summary_names_the_odd_row(run):
    status, output, errors = run("detect loads.csv --method lof")
    assert status == 0
    assert output.startswith("1 outlier in the 80 rows of loads.csv")
    assert next(line for line in output.splitlines() if "M17" in line).split()[0] == "18"
    assert "id: meter" in output
    assert "Error" not in errors


def test_nothing_odd_is_said_and_the_highest_rows_are_listed(run):
    output = run("detect loads.csv --threshold 1e9")[1]
    assert output.startswith("No outliers")
    assert "M17" in output


def test_a_flag_takes_the_values_of_every_method_that_has_it(run):
    for count in ("all", 10):
        output = run(f"detect loads.csv --method angle --n-neighbors {count} --json")[1]
        assert json.loads(output)["details"]["n_neighbors"] == count
    output = run("detect loads.csv --method peaks --centers 3,40 --json")[1]
    assert json.loads(output)["details"]["clusters"] == 2


def test_json_and_output_equal_the_library(run):
    flags = "--method knn --n-neighbors 3 --p 1.5 --columns load,volts --top 2"
    summary = json.loads(run(f"detect loads.csv {flags} --json -o out.csv")[1])
    result = aloof.detect("loads.csv", "knn", n_neighbors=3, p=1.5, top=2)
    assert (summary["rows"], summary["outliers"], summary["method"]) == (80, 2, "knn")
    assert summary["threshold"] == result.threshold
    assert summary["details"]["algorithm"] == result.details["algorithm"]
    assert summary["columns"]["load"] == "numeric"
    assert summary["highest"][0]["row"] == 18
    written = pl.read_csv("out.csv")
    assert written["outlier_score"].to_list() == result.scores.tolist()
    assert written["is_outlier"].to_list() == result.is_outlier.tolist()


def test_a_table_on_standard_output_sends_the_summary_to_standard_error(run):
    _, output, errors = run("detect loads.csv --top 1 -o -")
    assert pl.read_csv(io.StringIO(output))["is_outlier"].arg_true().to_list() == [17]
    assert "1 outlier" in errors


def test_save_then_score(run):
    run("detect loads.csv --method lof --save loads.aloof")
    Path("later.csv").write_text("volts;load;meter\n230,1;11,1;A\n23,0;11,2;B\n")
    assert run("score loads.aloof later.csv -o out.parquet --threads 1")[0] == 0
    assert pl.read_parquet("out.parquet")["is_outlier"].to_list() == [False, True]
    assert json.loads(run("score loads.aloof later.csv --threshold 0 --json")[1])["outliers"] == 2


def test_inspect_shows_roles(run):
    lines = run("inspect loads.csv --ignore volts")[1].splitlines()
    assert [line.split()[:2] for line in lines[-3:]] == [
        ["meter", "id"],
        ["load", "numeric"],
        ["volts", "ignored"],
    ]
    assert json.loads(run("inspect loads.csv --json")[1])["columns"]["volts"] == "numeric"


def test_every_method_is_listed_and_every_option_is_a_flag(run):
    listing, usage = run("methods")[1], run("detect --help")[1]
    assert all(f"\n{name}" in f"\n{listing}" for name in METHODS)
    for name in declared_options(*METHODS.values()):
        assert f"--{name.replace('_', '-')} " in usage


def test_annotations_decide_how_flags_are_parsed():
    @dataclass
    class Options:
        count: int | Literal["all"] = option(5, "")
        rows: tuple[int, ...] | None = option(None, "")
        header: bool | None = option(None, "")
        names: list[str] | None = option(None, "")  # noqa: RUF009

    flags = [Flag(field, "") for field in declared_options(Options).values()]

    def parse(line):
        return given(click.Command("", params=flags).make_context("", line.split()).params)

    assert parse("") == {}
    assert parse("--count all --rows 1,2") == {"count": "all", "rows": (1, 2)}
    assert parse("--count 7 --no-header") == {"count": 7, "header": False}
    assert parse("--names -200,x --names y") == {"names": ("-200,x", "y")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("detect absent.csv", "absent.csv"),
        ("loads.csv", "aloof detect loads.csv"),
        ("detect loads.csv --columns lode", "lode"),
        ("detect loads.csv --method knn --n-neighbors 0", "--n-neighbors must be"),
        ("detect loads.csv --method knn --n-neighbors many", "must be a whole number"),
        ("detect loads.csv --top many", "not a valid integer"),
        ("detect loads.csv --n-neighbours 5", "--n-neighbors"),
        ("detect loads.csv --method lof --aggregate mean", "not an option of the method lof"),
        ("detect loads.csv --top 1 --threshold 2", "only one"),
        ("detect loads.csv --save loads.csv", "Use another name"),
        ("detect loads.csv --save out.csv", "Use another name"),
        ("detect loads.csv --save absent/model.aloof", "no folder absent"),
        ("detect loads.csv -o loads.csv", "loads.csv"),
        ("detect loads.csv -o - --json", "standard output"),
        ("score loads.csv loads.csv", "not an aloof model"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, command, message):
    before = Path("loads.csv").read_bytes()
    status, output, errors = run(command if " -o " in command else f"{command} -o out.csv")
    assert status == 2
    assert message in json.loads(output)["error"] if "--json" in command else not output
    assert message in errors
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_an_empty_name_is_not_the_current_folder(run):
    pl.read_csv("loads.csv").write_parquet("loads.parquet")
    for options in ({}, {"memory": "1GB"}):
        with pytest.raises(aloof.AloofError, match="name is empty"):
            aloof.detect("", **options)


def test_a_tilde_is_the_home_folder_in_every_name(run, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert run("detect ~/loads.csv --save ~/model")[0] == 0
    assert run("score ~/model ~/loads.csv -o ~/out.csv")[0] == 0
    assert pl.read_csv("out.csv").height == 80
    assert run("detect loads.csv -o ~/loads.csv")[0] == 2
    assert run("detect loads.csv -o ~draft.csv")[0] == run("inspect ~draft.csv")[0] == 0


def test_ctrl_c(run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "fit_table", interrupted)
    status, output, errors = run("detect loads.csv -o out.csv")
    assert (status, output, errors.strip()) == (130, "", "Interrupted.")
    assert not Path("out.csv").exists()


def test_a_users_text_is_not_obeyed_by_the_terminal(run):
    text = Path("loads.csv").read_text().replace("load,", "[/bold]\x1b[2J,")
    Path("odd.csv").write_text(text)
    for command in ("detect", "inspect"):
        output = run(f"{command} odd.csv")[1]
        assert "[/bold] [2J" in output
        assert "\x1b" not in output


@pytest.mark.parametrize("terminal", [False, True])
def test_long_work_shows_the_time_left(capsys, monkeypatch, terminal):
    now = [0.0]
    monkeypatch.setattr(watcher, "monotonic", lambda: now[0])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with watcher.reporting():
        current_watcher().compiling()
        current_watcher().compiling()
        for task, pace in (("Quick", 0.001), ("Slow", 2.0)):
            for done in range(2):
                current_watcher().advance(task, done, 100)
                now[0] += pace
    errors = capsys.readouterr().err
    assert errors.count("Compiling") == 1
    assert "Slow" in errors
    assert "about 0:03:18 left" in errors
    assert "Quick" not in errors


def start(command, **settings):
    arguments = [sys.executable, "-m", "aloof", *command.split()]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **settings)


def test_a_closed_pipe_ends_quietly(run):
    with start("detect loads.csv -o -", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert "Error" not in process.stderr.read()
        assert process.wait() == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_on_standard_output(run):
    with Path("/dev/full").open("w") as full, start("inspect loads.csv", stdout=full) as process:
        (line,) = process.stderr
        assert "No space left" in line
        assert process.wait() == 2


def test_letters_that_the_terminal_lacks_are_replaced(run, monkeypatch):
    Path("cost.csv").write_text("cost €\n1.5\n2.5\n9\n", encoding="utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    with start("inspect cost.csv", stdout=subprocess.PIPE) as process:
        assert "cost ?" in process.communicate()[0]


@pytest.mark.parametrize("name", ["loads.csv", "new.xlsx", "nowhere/new.csv"])
def test_an_example_replaces_no_file_and_is_only_csv(run, name):
    before = Path("loads.csv").read_bytes()
    assert run(f"example meters {name}")[0] == 2
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_the_examples_planted_faults_are_found(run):
    planted = write_export(Path("meters.csv"), month=1)
    assert run("detect meters.csv -o out.parquet")[0] == 0
    assert planted.keys() <= set(pl.read_parquet("out.parquet").filter("is_outlier")["Reading ID"])


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import aloof.cli; aloof.cli.run(['--help'])", "numba numpy polars"),
        ("import aloof.cli; assert not aloof.cli.run(['inspect', 'loads.csv'])", "numba"),
        ("import aloof.cli; assert not aloof.cli.run(['detect', 'loads.csv'])", "sklearn pandas"),
        ("import aloof; aloof.LOF(1).fit([[0], [1], [5]])", "polars aloof.table click"),
    ],
)
def test_heavy_libraries_are_imported_only_when_needed(run, code, absent):
    check = f"{code}; import sys; assert not sys.modules.keys() & {absent.split()}"
    subprocess.run([sys.executable, "-c", check], check=True, stdout=subprocess.DEVNULL)


def test_a_warm_run_does_not_set_up_the_compiler(run):
    run("detect loads.csv")
    code = "import aloof.cli, sys; aloof.cli.run(['detect', 'loads.csv']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numba" in modules
    assert "numba.np.arraymath" not in modules


def test_shares_have_two_significant_digits():
    shares = [share_of(count, 1_000_000) for count in (0, 3, 684, 13_333, 200_000, 1_000_000)]
    assert shares == ["0%", "0.0003%", "0.068%", "1.3%", "20%", "100%"]
