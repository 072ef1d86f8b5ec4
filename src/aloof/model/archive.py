"""The file that holds a model: a zip of JSON and .npy members. Nothing in it is code.

`model.json` holds the format's name and version and the content, in which each array is replaced
by its place in a member such as `float64.npy`. One member holds all the arrays of its type, so a
model of 10,000 groups has as few members as a model of one. `sha256.txt` seals the others.
"""

import hashlib
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from aloof.errors import AloofError
from aloof.runtime.atomic import as_path, atomic_path

FORMAT = "aloof model"
VERSION = 2
MAX_UNPACKED_BYTES = 64 << 30
MAX_JSON_BYTES = 1 << 30

_DESCRIPTION = "model.json"
_SEAL = "sha256.txt"
_ARRAY = "$array"
_NUMBER_KINDS = "biuf"
_BLOCK = 1 << 24
# What zipfile, zlib, json and NumPy raise on bytes that they cannot make sense of.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)

Built = TypeVar("Built")


def write_archive(path: str | os.PathLike[str], content: Mapping[str, Any]) -> None:
    """Save JSON values and numeric arrays, nested in any way. Equal content gives equal bytes."""
    pools: dict[str, list[NDArray[Any]]] = {}
    sizes: dict[str, int] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if not isinstance(value, np.ndarray) or value.dtype.kind not in _NUMBER_KINDS:
            raise AloofError(
                "cannot-save",
                "A model cannot be saved with a {kind} in it.",
                kind=type(value).__name__,
            )
        kind = value.dtype.name
        start = sizes.get(kind, 0)
        pools.setdefault(kind, []).append(value.ravel())
        sizes[kind] = start + value.size
        return {_ARRAY: [kind, start, value.shape]}

    described = {"format": FORMAT, "version": VERSION, "content": content}
    text = json.dumps(described, default=encode).encode()
    unpacked = len(text) + sum(part.nbytes for parts in pools.values() for part in parts)
    if len(text) > MAX_JSON_BYTES or unpacked > MAX_UNPACKED_BYTES:
        raise AloofError(
            "model-too-large", "This model is too large to be loaded again. Fit it to fewer rows."
        )
    seal = hashlib.sha256(text)
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text)
        for kind in sorted(pools):
            with archive.open(zipfile.ZipInfo(f"{kind}.npy"), "w", force_zip64=True) as member:
                header = {"descr": np.dtype(kind).str, "fortran_order": False}
                npy.write_array_header_1_0(member, header | {"shape": (sizes[kind],)})
                for part in pools[kind]:
                    seal.update(part.data)
                    member.write(part.view(np.uint8).data)
        archive.writestr(zipfile.ZipInfo(_SEAL), seal.hexdigest())


def read_archive(path: str | os.PathLike[str], build: Callable[[Any, int], Built]) -> Built:
    """`build(content, version)`. If the content is not what that expects, the file is damaged."""
    try:
        file = as_path(path).open("rb")
    except OSError as error:
        raise AloofError(
            "cannot-read",
            "Cannot read the model {path}: {why}.",
            path=str(path),
            why=error.strerror,
        ) from error
    try:
        with file:
            return build(*_read_content(file))
    except AloofError as error:
        raise AloofError(
            error.code, "Cannot load {path}: {why}", path=str(path), why=error.message
        ) from error
    except MemoryError as error:
        raise AloofError(
            "out-of-memory", "Cannot load {path}: it does not fit in memory.", path=str(path)
        ) from error
    except _DAMAGE as error:
        raise AloofError(
            "damaged-model",
            "{path} is damaged, or is not an aloof model ({why}). Restore it from a copy, or "
            "make it again with `aloof detect FILE --save MODEL`.",
            path=str(path),
            why=str(error),
        ) from error


def _read_content(file: IO[bytes]) -> tuple[Any, int]:
    with zipfile.ZipFile(file) as archive:
        _check_sizes(archive)
        text = archive.read(_DESCRIPTION)
        # The version comes first, since a later one may change all the rest.
        _check_version(json.loads(text))
        seal = hashlib.sha256(text)
        pools = {}
        for name in sorted(name for name in archive.namelist() if name.endswith(".npy")):
            pools[name.removesuffix(".npy")] = pool = _read_pool(archive, name)
            seal.update(pool.data)
        with archive.open(_SEAL) as member:
            if member.read(128).decode() != seal.hexdigest():
                raise ValueError("it was changed after it was saved")

    def decode(value: dict[str, Any]) -> Any:
        if not isinstance(value.get(_ARRAY), list):
            return value
        kind, start, shape = value[_ARRAY]
        return pools[kind][start : start + math.prod(shape)].reshape(shape)

    described = json.loads(text, object_hook=decode)
    return described["content"], described["version"]


def _check_sizes(archive: zipfile.ZipFile) -> None:
    """zipfile never unpacks more than a member's stated size, so the statement can be trusted."""
    if any(info.compress_type not in (0, zipfile.ZIP_DEFLATED) for info in archive.infolist()):
        raise ValueError("it is compressed in an unknown way")
    for size, limit in (
        (archive.getinfo(_DESCRIPTION).file_size, MAX_JSON_BYTES),
        (sum(info.file_size for info in archive.infolist()), MAX_UNPACKED_BYTES),
    ):
        if size > limit:
            raise AloofError(
                "model-too-large",
                "it unpacks to {size:,} bytes, and the limit is {limit:,}.",
                size=size,
                limit=limit,
            )


def _check_version(described: Any) -> None:
    version = described["version"]
    if described["format"] != FORMAT or not isinstance(version, int) or version < 1:
        raise ValueError("it names another format")
    if version > VERSION:
        raise AloofError(
            "newer-model",
            "it was saved by a newer aloof, in version {version} of the model format, and this "
            "one reads up to version {known}. Upgrade aloof.",
            version=version,
            known=VERSION,
        )


def _read_pool(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        npy.read_magic(member)
        (size,), _, dtype = npy.read_array_header_1_0(member)
        # `np.load` would allocate whatever the header claims.
        stored = archive.getinfo(name).file_size - member.tell()
        if dtype.kind not in _NUMBER_KINDS or size * dtype.itemsize != stored:
            raise ValueError(f"{name} does not hold what its header says")
        pool = np.empty(size, dtype)
        target = pool.view(np.uint8).data
        for start in range(0, stored, _BLOCK):
            target[start : start + _BLOCK] = member.read(_BLOCK)
    return pool
