"""Several files as one table, with each row's file in a column of its own."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Listing, Message, merge_notes
from aloof.runtime.atomic import as_path
from aloof.table.cell_text import text_of
from aloof.table.cells import Cells, distinct_names
from aloof.table.read.formats import is_pipe
from aloof.table.read.frames import cells_from_array, cells_from_frame
from aloof.table.read.opening import is_folder, opening, table_paths
from aloof.table.schema import Schema
from aloof.table.spellings import fold, quote


def files_of(paths: Sequence[str], schema: Schema | None) -> dict[str, str] | None:
    """Each file's path under its name in the table; or None if the input is one whole.

    A model of several files needs the name of a single later one too, which may name its series.
    """
    files: list[str] = []
    for path in paths:
        with opening():
            within = table_paths(as_path(path)) if is_folder(path) else []
        files += list(map(str, within)) or [path]
    needs_name = schema is not None and any(column.names_files for column in schema.columns)
    if files == list(paths) and len(files) == 1 and (is_pipe(files[0]) or not needs_name):
        return None
    whole = [as_path(file).absolute() for file in files]
    if twice := [file for file, count in Counter(map(Path.resolve, whole)).items() if count > 1]:
        raise AloofError(
            "file-named-twice", "{file} is named twice. Name each file once.", file=str(twice[0])
        )
    try:
        common = Path(os.path.commonpath([file.parent for file in whole]))
    except ValueError:  # They are on different drives.
        return {file: file for file in files}
    names = (file.relative_to(common).as_posix() for file in whole)
    return dict(zip(names, files, strict=True))


def as_cells(part: Cells | np.ndarray) -> Cells:
    if isinstance(part, Cells):
        return part
    return cells_from_frame(part) if part.dtype.names else cells_from_array(part, "npy")


@dataclass(frozen=True)
class SharedColumns:
    """The columns of all the files, matched by name whatever their order and letter case."""

    outline: Cells  # without rows; its last column is for the files' names

    @classmethod
    def of(cls, parts: dict[str, Cells]) -> "SharedColumns":
        """From some rows of each file, under the file's name."""
        (first_file, first), *_ = parts.items()
        names: dict[str, tuple[str, str]] = {}
        kinds: dict[str, set[Any]] = {}
        for file, part in parts.items():
            keys = _keys(part)
            _require_alike(keys, _keys(first), file=file, first_file=first_file)
            for key, column, typed in zip(keys, part.frame, part.header or keys, strict=True):
                names.setdefault(key, (column.name, typed if part.header else column.name))
                kinds.setdefault(key, set()).add(column.dtype)
        usable = distinct_names([*(name for name, _ in names.values()), "file"])
        types = [*map(_common_type, kinds.values()), pl.String]
        schemas = [_arrow_schema(part) for part in parts.values()]
        outline = Cells(
            pl.DataFrame(schema=dict(zip(usable, types, strict=True))),
            _common_reading([part.reading for part in parts.values()]),
            notes=_absence_notes(parts, {key: name for key, (name, _) in names.items()}),
            header=[*(typed for _, typed in names.values()), usable[-1]],
            named=first.named,
            newline=first.newline,
            file_column=usable[-1],
            arrow_schema=schemas[0] if all(s == schemas[0] for s in schemas) else None,
        )
        return cls(outline)

    def fitted(self, part: Cells, file: str) -> Cells:
        """Rows of one file, with the columns of all."""
        own = dict(zip(_keys(part), part.frame, strict=True))
        height, columns, mixed, points = part.frame.height, [], {}, set()
        *shared, (file_column, _) = self.outline.frame.schema.items()
        for key, (name, kind) in zip(_keys(self.outline), shared, strict=False):
            column = own.get(key, pl.Series(dtype=kind).clear(height))
            if column.name in part.mixed:
                mixed[name] = part.mixed[column.name]
            is_spelled = kind == pl.String and column.dtype != pl.String
            if column.name in part.point_columns or (is_spelled and column.dtype.is_numeric()):
                points.add(name)
            if is_spelled and (column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Boolean)):
                mixed[name] = np.fromiter(column, object, height)
            columns.append((text_of(column) if is_spelled else _widened(column, kind)).alias(name))
        columns.append(pl.repeat(file, height, dtype=pl.String, eager=True).alias(file_column))
        original = None
        if self.outline.arrow_schema is not None and part.original is not None:
            original = part.original.append_column(file_column, columns[-1].to_arrow())
        return replace(
            self.outline,
            frame=pl.DataFrame(columns),
            notes=[*self.outline.notes, *part.notes],
            point_columns=frozenset(points),
            set_aside=part.set_aside,
            original=original,
            mixed=mixed,
        )


def _keys(part: Cells) -> list[str]:
    names = [name for name in part.frame.columns if name != part.file_column]
    counts = Counter(map(fold, names))
    return [fold(name) if counts[fold(name)] == 1 else name for name in names]


def _require_alike(keys: list[str], first_keys: list[str], file: str, first_file: str) -> None:
    if 2 * len({*keys} & {*first_keys}) < max(len(keys), len(first_keys)):
        raise AloofError(
            "unlike-files",
            "{file} has other columns ({these}) than {first} ({those}), so the two are not one "
            "table. Name only the files that belong together.",
            file=file,
            these=Listing(list(map(quote, keys)), len(keys), most=3),
            first=first_file,
            those=Listing(list(map(quote, first_keys)), len(first_keys), most=3),
        )


def _absence_notes(parts: dict[str, Cells], names: dict[str, str]) -> list[Message]:
    present = {file: set(_keys(part)) for file, part in parts.items()}
    return [
        Message(
            "column-absent-from-files",
            "{column!r} is absent from {files}, so it is empty in those rows.",
            column=name,
            files=Listing(sorted(map(quote, without)), most=3),
        )
        for key, name in names.items()
        if (without := [file for file in parts if key not in present[file]])
    ]


def _common_type(kinds: set[Any]) -> Any:
    kinds = kinds - {pl.Null} or {pl.Null}
    if len(kinds) == 1:
        return next(iter(kinds))
    if all(kind.is_integer() and kind not in (pl.UInt64, pl.Int128) for kind in kinds):
        return pl.Int64
    return pl.String  # which holds any value, as a float would not hold a long integer


def _widened(column: pl.Series, kind: Any) -> pl.Series:
    return column if column.dtype == kind else column.cast(kind)


def _common_reading(readings: list[dict[str, Any]]) -> dict[str, Any]:
    """What the files agree on. A writer then falls back on its defaults for the rest."""
    common = {k: v for k, v in readings[0].items() if all(r.get(k) == v for r in readings)}
    formats = {reading["format"] for reading in readings}
    common.setdefault("format", "csv" if formats <= {"csv", "tsv"} else "mixed")
    encodings = {reading.get("encoding", "utf-8") for reading in readings}
    if len(encodings) > 1:
        common["encoding"] = "utf-8-sig"
    return {"format": common["format"], **common, "files": len(readings)}


def _arrow_schema(part: Cells) -> Any:
    return getattr(part.original, "schema", part.arrow_schema)


def join_cells(parts: Sequence[Cells]) -> Cells:
    """Parts with the same columns, one below the other."""
    first = parts[0]
    if len(parts) == 1:
        return first
    set_aside: dict[str, Any] = {}
    start = 0
    for part in parts:
        for reason, positions in part.set_aside.items():
            set_aside[reason] = np.append(set_aside.get(reason, positions[:0]), start + positions)
        start += part.frame.height
    mixed = {
        name: np.concatenate([_own_values(part, name) for part in parts])
        for name in {name for part in parts for name in part.mixed}
    }
    indexes = [part.index for part in parts if part.index is not None]
    return replace(
        first,
        frame=pl.concat([part.frame for part in parts], how="vertical_relaxed"),
        notes=merge_notes(note for part in parts for note in part.notes),
        point_columns=frozenset[str]().union(*(part.point_columns for part in parts)),
        index=pl.concat(indexes, how="vertical_relaxed") if len(indexes) == len(parts) else None,
        set_aside=set_aside,
        original=_join_originals([part.original for part in parts]),
        mixed=mixed,
    )


def _own_values(part: Cells, name: str) -> np.ndarray:
    if name in part.mixed:
        return part.mixed[name]
    return np.fromiter(part.frame[name], object, part.frame.height)


def _join_originals(originals: list[Any]) -> Any:
    if any(original is None for original in originals):
        return None
    if isinstance(originals[0], list):
        return [record for records in originals for record in records]
    if hasattr(originals[0], "iloc"):
        import pandas as pd

        return pd.concat(originals)
    import pyarrow as pa

    return pa.concat_tables(originals)
