"""JSON Lines, JSON arrays of objects, and Weka's ARFF."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from aloof.errors import AloofError
from aloof.runtime.messages import count_of
from aloof.runtime.progress import tracked
from aloof.table.cells import READING, Cells, column_from_values, distinct_names
from aloof.table.spellings import listing, quote

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARFF_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_ARFF_CELL = re.compile(rf"\s*+(\d+\s+(?={_QUOTED}))?({_QUOTED}|[^,%]*+)\s*(,|%.*|$)")


def cells_from_records(records: Sequence[Mapping[Any, Any]], format: str) -> Cells:
    """One column for each key that any record has."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    header = [str(key).encode(errors="replace").decode() for key in keys]
    names = distinct_names(header)
    columns = [
        column_from_values(name, [record.get(key) for record in records])
        for name, key in tracked(zip(names, keys, strict=True), "Gathering columns", len(keys))
    ]
    with_numbers = frozenset(
        column.name
        for column, key in zip(columns, keys, strict=True)
        if column.dtype == pl.String and any(isinstance(r.get(key), float) for r in records)
    )
    original = records if format == "jsonl" else None
    frame = pl.DataFrame(columns)
    return Cells(frame, {"format": format}, [], header, True, with_numbers, original=original)


def read_json(text: str) -> Cells:
    """Read objects that follow one another, usually one to a line, or arrays of objects."""
    records = list(tracked(_json_records(text), READING, text.count("\n")))
    if len(records) == 1 and not any(isinstance(v, int | float) for v in records[0].values()):
        nested = [key for key, value in records[0].items() if isinstance(value, list | dict)]
        if nested:
            raise AloofError(
                f"It is one JSON object, with the data under {listing(nested)}. "
                "Save one object for each row: one to a line, or in an array."
            )
    return cells_from_records(records, "jsonl")


def _json_records(text: str) -> Iterator[dict[str, Any]]:
    decode, place = json.JSONDecoder().raw_decode, 0
    next_value = re.compile(r"\S")
    while start := next_value.search(text, place):
        try:
            value, place = decode(text, start.start())
            found = value if isinstance(value, list) else [value]
            if not all(isinstance(record, dict) for record in found):
                raise ValueError('it is not an object such as {"a": 1}')
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, getattr(error, "pos", start.start())) + 1
            raise AloofError(
                f"Line {line} is not a JSON record ({getattr(error, 'msg', error)}). "
                "The file may be cut short. Mend the line, or export the file again."
            ) from error
        yield from found


def read_arff(text: str) -> Cells:
    """Read dense or sparse ARFF. A nominal attribute is a category even if it holds digits."""
    lines = (
        (number, line.strip())
        for number, line in enumerate(re.split("\r\n|\r|\n", text), start=1)
        if line.strip() and not line.lstrip().startswith("%")
    )
    header: list[str] = []
    nominal, defaults = [], []
    for number, line in lines:
        if line.lower().startswith("@data") and header:
            break
        if attribute := _ARFF_ATTRIBUTE.fullmatch(line):
            levels = re.match(r"\{(.*)\}", attribute[2])
            header.append(_unquote(attribute[1]))
            nominal.append(bool(levels))
            defaults.append(_arff_cells(levels[1], number)[0] if levels else "0")
        elif not line.lower().startswith("@relation"):
            raise AloofError(f"Line {number} should declare an ARFF @attribute: {quote(line)}.")
    names, rows = distinct_names(header), []
    for number, line in tracked(lines, READING, text.count("\n")):
        if line.startswith("{") and line.endswith("}"):  # Sparse: pairs of a place and a value.
            row = defaults.copy()
            for pair in filter(None, _arff_cells(line[1:-1], number)):
                entry = re.fullmatch(r"(?s)([0-9]{1,9})\s+(.*)", pair)
                if not entry or int(entry[1]) >= len(row):
                    raise AloofError(f"Line {number} has {quote(pair)}, which names no attribute.")
                row[int(entry[1])] = entry[2]
        else:
            row = _arff_cells(line, number)
        if len(row) != len(names):
            raise AloofError(
                f"Line {number} has {count_of(len(row), 'value')} for {len(names)} attributes. "
                "The file may be cut short. Mend the line, or export the file again."
            )
        rows.append([None if cell == "?" else cell for cell in row])
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    frame = frame.cast(
        {n: pl.Categorical for n, is_so in zip(names, nominal, strict=True) if is_so}
    )
    return Cells(frame, {"format": "arff"}, header=header, point_columns=frozenset(names))


def _arff_cells(line: str, number: int) -> list[str]:
    if not re.search("['\"%]", line):
        return [cell.strip() for cell in line.split("," if "," in line else "\t")]
    cells, place = [], 0
    while cell := _ARFF_CELL.match(line, place):
        if cell[2][:1] in ("'", '"') and not re.fullmatch(_QUOTED, cell[2]):
            break
        cells.append((cell[1] or "") + _unquote(cell[2].strip()))
        if cell[3] != ",":
            return cells
        place = cell.end()
    raise AloofError(f"Line {number} has a quote out of place. The file may be cut short.")


def _unquote(text: str) -> str:
    return re.sub(r"\\(['\"\\%])", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text
