"""The command as a process: signals, and the arguments that Windows passes."""

import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import click
import numpy as np
import polars as pl
import pytest

from aloof import cli

# Sends itself the signal once the output is partly written, and waits as a long write would.
STOP_WHILE_WRITING = """
import os, sys, time
from pathlib import Path
from aloof.cli import main
from aloof.cli.watcher import TerminalWatcher

number = int(sys.argv.pop(1))

def advance(self, task, done, total):
    if task == "Writing rows" and any(Path().glob(".aloof-*")) and done > 3:
        if not Path("signalled").exists():
            Path("signalled").touch()
            os.kill(os.getpid(), number)
        time.sleep(0.1)
        if done == total:
            print("The write went on to its end.", flush=True)

TerminalWatcher.advance = advance
sys.exit(main())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("name", "output"), [("SIGTERM", "out.arrow"), ("SIGHUP", "out.csv")])
def test_a_signal_to_end_stops_a_write_and_leaves_no_part_of_it(tmp_path, name, output):
    number = getattr(signal, name)
    pl.DataFrame(np.random.default_rng(0).normal(size=(40_000, 2))).write_csv(tmp_path / "in.csv")
    (tmp_path / output).write_text("earlier")
    command = ["detect", "in.csv", "--method", "knn", "--memory", "1MB", "-o", output]
    done = subprocess.run(
        [sys.executable, "-c", STOP_WHILE_WRITING, str(int(number)), *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # Tests may run under nohup.
    )
    assert (done.returncode, done.stdout) == (128 + number, ""), done.stderr
    assert done.stderr.endswith("Interrupted.\n")
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "signalled", output}
    assert (tmp_path / output).read_text() == "earlier"


def test_data_that_ends_early_is_not_called_an_interruption(monkeypatch, capsys):
    def end_early(*_):
        raise EOFError("Ran out of input")

    monkeypatch.setattr("aloof.cli.display.show_methods", end_early)
    assert cli.run(["methods"]) == 2
    assert "Ran out of input" in capsys.readouterr().err


def test_brackets_in_a_name_are_no_pattern_on_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data[1].csv").write_text("meant\n1\n2\n4\n")
    (tmp_path / "data1.csv").write_text("other\n1\n2\n4\n")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["aloof", "inspect", "data[1].csv"])
    assert cli.run() == 0
    assert "meant" in capsys.readouterr().out
