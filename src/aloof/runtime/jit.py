"""The three ways in which aloof hands code to Numba: `kernel`, `inline` and `compiled_methods`.

Compiled code is serial, releases the GIL and allocates nothing. Callers allocate in NumPy and
spread the calls over threads, which keeps Ctrl-C, fork and Dask working. Without allocation Numba
can drop reference counting, which would otherwise run for every array of every tuple passed on.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding as llvm
from numba.core import event, types
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.extending import overload_method

from aloof.runtime.progress import current_watcher

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# No fastmath: it breaks tests for NaN, and changes the last bit of the deciding distance.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINE_OPTIONS = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_METHODS: dict[str, dict[type, Callable[..., Any]]] = {}


@functools.cache
def _source_digest() -> str:
    """A digest of every file that holds compiled code.

    Numba's cache watches only a kernel's own file, so an upgrade could run a stale callee.
    """
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if b"aloof.runtime.jit" in source or b"from numba" in source:
            digest.update(source)
    return digest.hexdigest()[:12]


class _Entry(CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> tuple[Any, ...]:
        # An environment without constants is never used, but loading it would import the module
        # that it names: for some NumPy functions, one that imports SciPy's linear algebra.
        *rest, environments = super().reduce(compiled)
        return *rest, tuple(environment for environment in environments if environment.consts)

    def rebuild(self, context: Any, payload: tuple[Any, ...]) -> Any:
        # Parsing the bitcode is most of a load, and only compiling a caller needs it.
        (name, kind, (machine_code, bitcode)), *rest = payload
        symbols = rest[0].llvm_func_name, rest[0].llvm_cpython_wrapper_name  # Numba looks these up.
        outline = "".join(f'define void @"{symbol}"() {{ ret void }}\n' for symbol in symbols)
        stand_in = llvm.parse_assembly(outline).as_bitcode()
        compiled = super().rebuild(context, ((name, kind, (machine_code, stand_in)), *rest))
        compiled.library._get_module_for_linking = functools.partial(llvm.parse_bitcode, bitcode)
        return compiled


class _Cache(FunctionCache):
    """Loads machine code without setting up the compiler, which is a third of a short run.

    Numba would do that first, for the sake of its allocator, which no kernel uses.
    """

    _impl_class = _Entry

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    function.__qualname__ += f"_{_source_digest()}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Raised when no folder is writable; then each run compiles.
        compiled._cache = _Cache(function)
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
