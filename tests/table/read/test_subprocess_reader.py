"""The helper process in which binary files are read."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from aloof.table.read import subprocess_reader


def test_a_helper_is_another_process_and_is_used_again():
    assert os.getpid() != subprocess_reader.call(os.getpid) == subprocess_reader.call(os.getpid)


def test_output_is_hidden_and_errors_come_back(capfd):
    for stream in (1, 2):
        assert subprocess_reader.call(partial(os.write, stream, b"noise")) == 5
    with pytest.raises(RuntimeError, match="invalid literal"):
        subprocess_reader.rehearse(partial(int, "x"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("work", "limits"),
    [
        (partial(os._exit, 134), None),
        (partial(sum, range(10**15)), subprocess_reader.Limits(1e12, seconds=0.1)),
        (partial(list, range(10**8)), subprocess_reader.Limits(2e8, seconds=1000)),
    ],
)
def test_a_crash_or_a_runaway_is_survived(work, limits):
    with pytest.raises(subprocess_reader.Crash):
        subprocess_reader.call(work, limits)
    assert subprocess_reader.call(partial(abs, -1)) == 1


def test_a_helper_that_died_while_idle_is_replaced():
    helper = psutil.Process(subprocess_reader.call(os.getpid))
    helper.send_signal(signal.SIGTERM)
    helper.wait()
    assert subprocess_reader.call(os.getpid) != helper.pid


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(subprocess_reader.call, [partial(abs, -number) for number in range(60)])
    assert list(answers) == list(range(60))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_its_own_helper():
    own = subprocess_reader.call(os.getpid)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(subprocess_reader.call, [os.getpid]) != own
    assert subprocess_reader.call(os.getpid) == own


@pytest.mark.parametrize("executable", ["", None, "/bin/false", "/no/such/python"])
def test_without_an_interpreter_the_work_is_done_here(monkeypatch, executable):
    monkeypatch.setattr(subprocess_reader, "_idle", [])
    monkeypatch.setattr("sys.executable", executable)
    assert subprocess_reader.call(os.getpid) == os.getpid()


def test_on_windows_the_helper_is_the_interpreter_and_not_its_launcher(monkeypatch):
    windows = {"platform": "win32", "prefix": "venv", "executable": r"venv\python.exe"}
    windows["_base_executable"] = r"base\python.exe"
    monkeypatch.setattr(subprocess_reader, "sys", SimpleNamespace(**vars(sys) | windows))
    monkeypatch.setattr("subprocess.Popen", lambda command, env, **_: (command[0], env))
    python, variables = subprocess_reader._start()
    assert (python, variables["__PYVENV_LAUNCHER__"]) == (r"base\python.exe", r"venv\python.exe")
