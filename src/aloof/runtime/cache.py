"""Keeps machine code on disk, in one file for each kernel and signature.

A file is named by a digest of all that decides its code, so processes and releases can share a
folder with no index and no lock. The cache only saves time: a file that cannot be read, or is not
what was written, is compiled again, and one that cannot be written is done without.
"""

import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize, sigutils, types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from aloof.runtime.atomic import atomic_path
from aloof.runtime.sources import PACKAGE, source_digest

MOST_BYTES = 2**29  # room for the kernels of several releases and processors
_CHECKSUM_BYTES = 32
_method_sources: dict[type, str] = {}


@functools.cache
def cache_folders() -> tuple[Path, ...]:
    """Where entries are looked for. A new one goes to the first of these that takes it."""
    built_in = PACKAGE / "__pycache__" / "kernels"
    if not config.CACHE_DIR:
        return built_in, Path(user_cache_dir("aloof", appauthor=False))
    chosen = Path(config.CACHE_DIR).absolute() / "aloof"
    # The chosen folder stands in for a writable install's own, but only adds to a read-only one's.
    return (chosen,) if os.access(PACKAGE, os.W_OK) else (chosen, built_in)


def watch_methods(named_tuple: type) -> None:
    """Count the source of this type's methods in the key of any kernel that is given one."""
    try:
        module = sys.modules[named_tuple.__module__]
        _method_sources[named_tuple] = source_digest(Path(module.__file__ or ""))
    except (OSError, AttributeError):  # With no source to go by, no other process may match it.
        _method_sources[named_tuple] = os.urandom(16).hex()


def cache_for(function: Callable[..., Any]) -> NullCache:
    """No cache for a closure, or a function with no file, as no source tells what they do."""
    with suppress(OSError):
        if function.__closure__ is None:
            return KernelCache(function)
    return NullCache()


class KernelCache(NullCache):
    """What Numba asks before it compiles a kernel, and tells after."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = source_digest(Path(function.__globals__.get("__file__", "")))
        self._name = function.__name__
        self._identity = function.__module__, function.__code__.co_firstlineno, source

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache would set up the compiler first, which is a third of a short run, for the
        # sake of an allocator that no kernel uses.
        name = self._file_name(signature, context.codegen())
        for folder in cache_folders():
            with suppress(Exception):
                if payload := _read_entry(folder / name):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        name = self._file_name(signature, compiled.codegen)
        # An environment without constants is never used, but loading it would import the module
        # that it names: for some NumPy functions, one that imports SciPy's linear algebra.
        *parts, environments = compiled._reduce()
        payload = serialize.dumps((*parts, tuple(each for each in environments if each.consts)))
        for folder in cache_folders():
            with suppress(Exception):
                _write_entry(folder / name, payload)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        key = (
            self._identity,
            [_describe(argument) for argument in sigutils.normalize_signature(signature)[0]],
            codegen.magic_tuple(),  # the system, the processor and its features
            (sys.implementation.cache_tag, getattr(sys, "abiflags", "")),
            (numba.__version__, llvmlite.__version__, np.__version__),
            (config.BOUNDSCHECK, int(config.OPT)),
        )
        return f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.kernel"


def _describe(argument: Any) -> Any:
    """Numba's own name for a NamedTuple tells neither its module, its fields nor its methods."""
    if not isinstance(argument, types.BaseTuple):
        return str(argument)
    members = [_describe(member) for member in argument]
    if not isinstance(argument, types.BaseNamedTuple):
        return members
    kind = argument.instance_class
    return kind.__module__, kind.__qualname__, kind._fields, _method_sources.get(kind), members


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the name too, so that one entry cannot pass for another."""
    return hashlib.sha256(path.name.encode() + payload).digest()


def _read_entry(path: Path) -> bytes | None:
    contents = path.read_bytes()
    payload = contents[_CHECKSUM_BYTES:]
    if contents[:_CHECKSUM_BYTES] != _checksum(path, payload):
        return None
    with suppress(OSError):
        os.utime(path)  # Entries in use are the last to be evicted.
    return payload


def _write_entry(path: Path, payload: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _evict(path.parent)
    with atomic_path(path) as temporary:
        temporary.write_bytes(_checksum(path, payload) + payload)


@functools.cache  # once in a process
def _evict(folder: Path) -> None:
    """Delete the entries that have gone unused for longest, until the rest fit in MOST_BYTES."""
    with suppress(OSError):  # Another process may be doing the same.
        entries = [(path.stat(), path) for path in folder.glob("*.kernel")]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > MOST_BYTES:
                path.unlink()
