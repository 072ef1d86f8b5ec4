"""The names of an input: one path, or several that are read as one table."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from aloof.errors import AloofError, ScratchError
from aloof.runtime.atomic import as_path

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def paths_of(data: Any) -> list[str] | None:
    """The paths that an input names, or None if it is a table in memory."""
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if not (isinstance(data, list | tuple) and data and all(map(_is_path, data))):
        return None
    return list(map(os.fspath, data))


def _is_path(item: Any) -> bool:
    """A list of numbers that are spelled as text is a column."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    try:
        float(item)
    except ValueError:
        return True
    return os.path.lexists(item)


def source_name(path: Paths | None) -> str | tuple[str, ...] | None:
    """A name for an input that still holds after a change of folder. Several files have several."""
    names = [
        name if name == "-" else str(as_path(name).absolute()) for name in paths_of(path) or ()
    ]
    return tuple(names) if len(names) > 1 else next(iter(names), None)


@contextmanager
def about_file(path: Paths | None) -> Iterator[None]:
    """Begin any error with the file's name. Of several files, each one's reader does that."""
    try:
        yield
    except AloofError as error:
        name, *others = paths_of(path) or [""]
        if not name or others or isinstance(error, ScratchError) or "file" in error.message.values:
            raise
        raise AloofError(
            error.code,
            "{file}: {problem}",
            file="Standard input" if name == "-" else name,
            problem=error.message,
            column=error.message.values.get("column"),
        ) from error
