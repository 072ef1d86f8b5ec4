"""JSON Lines, JSON arrays of objects, and Weka's ARFF."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import polars as pl

from aloof.errors import AloofError
from aloof.messages import Listing, count_of
from aloof.runtime.progress import tracked
from aloof.table.cells import READING, Cells, cells_from_columns, distinct_names
from aloof.table.limits import MOST_SHEET_CELLS, require_dense
from aloof.table.spellings import quote

_LONG_DECIMAL = r"\.0*[1-9][0-9]{17}|[1-9][0-9.]{18}"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARFF_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_ARFF_CELL = re.compile(rf"\s*+(\d+\s+(?={_QUOTED}))?({_QUOTED}|[^,%]*+)\s*(,|%.*|$)")


def cells_from_records(records: Sequence[Mapping[Any, Any]], format: str) -> Cells:
    """One column for each key that any record has."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    require_dense(len(records), len(keys), filled=sum(map(len, records)))
    header = [str(key).encode(errors="replace").decode() for key in keys]
    gathered = tracked(keys, "Gathering columns", len(keys))
    columns = ([record.get(key) for record in records] for key in gathered)
    cells = cells_from_columns(header, columns, {"format": format})
    cells.original = records if format == "jsonl" else None
    return cells


def read_json(text: str) -> Cells:
    """Read objects that follow one another, usually one to a line, or arrays of objects."""
    records = list(tracked(_json_records(text), READING, text.count("\n")))
    if len(records) == 1 and not any(isinstance(v, int | float) for v in records[0].values()):
        nested = [quote(key) for key, value in records[0].items() if isinstance(value, list | dict)]
        if nested:
            raise AloofError(
                "one-json-object",
                "It is one JSON object, with the data under {keys}. "
                "Save one object for each row: one to a line, or in an array.",
                keys=Listing(nested, len(nested)),
            )
    return cells_from_records(records, "jsonl")


def _exact_number(text: str) -> float | Decimal:
    """A float, unless that would lose digits."""
    number = float(text)
    return number if len(text) < 16 or Decimal(repr(number)) == Decimal(text) else Decimal(text)


def _json_records(text: str) -> Iterator[dict[str, Any]]:
    # Up to 17 digits come from a float. Looking at each number takes long, so look for more first.
    has_long = pl.Series([text]).str.contains(_LONG_DECIMAL).item()
    decode, place = json.JSONDecoder(parse_float=_exact_number if has_long else None).raw_decode, 0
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
                "bad-json",
                "Line {line} is not a JSON record ({detail}). "
                "The file may be cut short. Mend the line, or export the file again.",
                line=line,
                detail=str(getattr(error, "msg", error)),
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
            raise AloofError(
                "bad-arff",
                "Line {line} should declare an ARFF @attribute: {text}.",
                line=number,
                text=quote(line),
            )
    names, rows = distinct_names(header), []
    require_dense(text.count("\n{"), len(names), text.count(" "), allowed=MOST_SHEET_CELLS)
    for number, line in tracked(lines, READING, text.count("\n")):
        if line.startswith("{") and line.endswith("}"):  # Sparse: pairs of a place and a value.
            row = defaults.copy()
            for pair in filter(None, _arff_cells(line[1:-1], number)):
                entry = re.fullmatch(r"(?s)([0-9]{1,9})\s+(.*)", pair)
                if not entry or int(entry[1]) >= len(row):
                    raise AloofError(
                        "bad-arff",
                        "Line {line} has {text}, which names no attribute.",
                        line=number,
                        text=quote(pair),
                    )
                row[int(entry[1])] = entry[2]
        else:
            row = _arff_cells(line, number)
        if len(row) != len(names):
            raise AloofError(
                "ragged-line",
                "Line {line} has {values} for {count} attributes. "
                "The file may be cut short. Mend the line, or export the file again.",
                line=number,
                values=count_of(len(row), "value"),
                count=len(names),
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
    raise AloofError(
        "stray-quote",
        "Line {line} has a quote out of place. The file may be cut short.",
        line=number,
    )


def _unquote(text: str) -> str:
    return re.sub(r"\\(['\"\\%])", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text
