"""The three ways in which aloof hands code to Numba: `kernel`, `inline` and `compiled_methods`.

Compiled code is serial, releases the GIL and allocates nothing. Callers allocate in NumPy and
spread the calls over threads, which keeps Ctrl-C, fork and Dask working. Without allocation Numba
can drop reference counting, which would otherwise run for every array of every tuple passed on.
"""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload_method

from aloof.runtime.cache import cache_for, watch_methods
from aloof.runtime.progress import current_watcher

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# No fastmath: it breaks tests for NaN, and changes the last bit of the deciding distance.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINE_OPTIONS = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
_METHODS: dict[str, dict[type, Callable[..., Any]]] = {}

if hasattr(os, "register_at_fork"):  # A child would wait for ever on another thread's compiling.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = cache_for(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a function into the kernels that call it. Python cannot call it."""
    return cast(Function, numba.njit(**_INLINE_OPTIONS)(function))


def compiled_methods(named_tuple: Class) -> Class:
    """Let kernels call the methods of a NamedTuple.

    A kernel is compiled once for each type of tuple that it is given, so a search is specialised
    to its metric and collector at no cost. Unlike a function passed in, this can be cached.
    Methods of the same name, in whichever class, must take the same parameters.
    """
    watch_methods(named_tuple)
    for name, member in vars(named_tuple).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _register_method(named_tuple, name, member)
    return named_tuple


def _register_method(owner: type, name: str, method: Callable[..., Any]) -> None:
    if name not in _METHODS:
        # Numba asks one resolver for each name, and reads the parameters from its signature.
        @functools.wraps(method)
        def resolve(self: Any, *arguments: Any) -> Callable[..., Any] | None:
            return _METHODS[name].get(self.instance_class)

        overload_method(types.BaseNamedTuple, name, strict=False, jit_options=_INLINE_OPTIONS)(
            resolve
        )
    _METHODS.setdefault(name, {})[owner] = method


class UncheckedCalls:
    """Calls kernels with arguments whose types and layouts are the same at every call.

    Numba works out the type of each array at every call, which for a few dozen takes longer than
    scoring a row.
    """

    def __init__(self) -> None:
        self._entries: dict[Any, Callable[..., Any]] = {}

    def call(self, function: Any, *arguments: Any) -> Any:
        if function not in self._entries:
            self._entries[function] = function.compile(tuple(map(numba.typeof, arguments)))
        return self._entries[function](*arguments)


class _CompileListener(event.Listener):
    """Tells the watcher why a first run is slow."""

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("aloof."):
            current_watcher().compiling()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())
