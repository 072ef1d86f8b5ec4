"""Runs a call in a helper process, whose crash, output or runaway cannot harm this one.

The readers of binary files are native code that trusts the sizes in a file. On a damaged one they
may print a panic, abort, or fill the memory, and Python can catch none of that.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from aloof.errors import AloofError

Output = TypeVar("Output")

_LOOK_SECONDS = 0.05
_KEPT_SECONDS = 0.5  # After a longer call a helper may hold much memory, and a new start is cheap.


class Limits(NamedTuple):
    """What a call may take."""

    memory: float  # bytes
    seconds: float  # of processor time, which a busy machine does not stretch


class Crash(Exception):
    """The helper died, or was stopped at a limit."""


_idle: list["subprocess.Popen[bytes]"] = []
if hasattr(os, "register_at_fork"):  # A forked child must not talk to its parent's helpers.
    os.register_at_fork(after_in_child=_idle.clear)


def warm_up(module: str) -> None:
    """Start a helper that imports `module` while this process does something else."""
    with suppress(OSError):
        if not _idle:
            _idle.append(_start(module))


def call(work: Callable[[], Output], limits: Limits | None = None) -> Output:
    """What `work()` returns or raises. Both it and its result must be fit for pickling."""
    if (helper := _take()) is None:  # Python is embedded in an application, or may start nothing.
        return work()
    began, is_over = time.monotonic(), threading.Event()
    if limits:
        threading.Thread(target=_enforce, args=(helper, limits, is_over), daemon=True).start()
    is_kept = False
    try:
        output, failure = _ask(helper, work)
        is_kept = time.monotonic() - began < _KEPT_SECONDS
    finally:
        is_over.set()
        _idle.append(helper) if is_kept else _stop(helper)
    if failure:
        raise failure
    return cast(Output, output)


def rehearse(work: Callable[[], object]) -> None:
    """Raise whatever `work()` would. Doing it twice is quicker than passing a large result back."""
    call(partial(_discard, work))


def _discard(work: Callable[[], object]) -> None:
    work()


def _take() -> "subprocess.Popen[bytes] | None":
    """A helper that answers: an idle one, unless Ctrl-C has ended it, or else a new one."""
    with suppress(IndexError):
        while not _answers(helper := _idle.pop()):
            pass
        return helper
    with suppress(OSError):
        return helper if _answers(helper := _start()) else None
    return None


def _answers(helper: "subprocess.Popen[bytes]") -> bool:
    """If it does not, it is stopped."""
    with suppress(Crash):
        return bool(_ask(helper, partial(bool, 1))[0])
    _stop(helper)
    return False


def _ask(helper: "subprocess.Popen[bytes]", work: Callable[[], Any]) -> tuple[Any, Any]:
    assert helper.stdin and helper.stdout
    try:
        pickle.dump(work, helper.stdin)
        helper.stdin.flush()
        output, failure = pickle.load(helper.stdout)
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        raise Crash("its reader crashed, or ran out of memory") from error
    return output, failure


def _start(*modules: str) -> "subprocess.Popen[bytes]":
    if not sys.executable or getattr(sys, "frozen", False):  # Then it is no interpreter.
        raise FileNotFoundError(sys.executable)
    imports = ", ".join([*modules, __name__])
    code = f"import gc; gc.disable(); import {imports}; gc.enable(); {__name__}.serve()"
    python, variables = sys.executable, {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:
        # A virtual environment's python.exe only launches the real one, which is the process to
        # watch and to stop. `multiprocessing` goes round it in the same way.
        python, variables["__PYVENV_LAUNCHER__"] = vars(sys)["_base_executable"], sys.executable
    return subprocess.Popen(
        [python, "-P", "-c", code],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | variables,
    )


def _stop(helper: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), helper:
        helper.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def _enforce(helper: "subprocess.Popen[bytes]", limits: Limits, is_over: threading.Event) -> None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(helper.pid)
        last_second = process.cpu_times().user + limits.seconds
        while not is_over.wait(_LOOK_SECONDS):
            if process.memory_info().rss > limits.memory or process.cpu_times().user > last_second:
                helper.kill()


def serve() -> None:
    """A helper's life. It ends with an EOFError once its parent is gone."""
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # What a library prints must not be taken for an answer.
        while True:
            pickle.dump(_attempt(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def _attempt(work: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        return work(), None
    except AloofError as error:
        return None, error
    except BaseException as error:  # A Rust panic is no Exception, and cannot be pickled.
        return None, RuntimeError(str(error) or type(error).__name__)
