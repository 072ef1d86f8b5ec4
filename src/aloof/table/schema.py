"""What was decided about each column, in a form that a saved model can hold."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from aloof.errors import AloofError
from aloof.table.options import ROLES, USED_ROLES

KINDS = ("number", "text", "date", "time", "duration")


@dataclass(frozen=True)
class ColumnSchema:
    """A column's role, and everything needed to turn any one of its cells into a number."""

    name: str
    role: str
    reason: str = ""  # Why it has that role.
    levels: tuple[str, ...] = ()  # A category's code, or an ordinal's rank, is its place here.
    asymmetric: bool = False  # If so, 1 is the value that counts as present.
    kind: str = "number"  # How its cells are parsed: one of KINDS.
    decimal: str = ""  # The decimal mark that settles 1,234; empty if the cells never showed one.
    unit: str = ""  # Such as $, % or kg; what a date counts, such as ms; or a duration's m:ss.
    # The usual magnitude, estimated from a sample. It settles whether a later 0.12 means 12%.
    size: float = field(default=0.0, compare=False)
    date_order: str = ""  # What settles 01/02/03; empty if the cells never showed it.
    na_values: tuple[str, ...] = ()
    keep_values: tuple[str, ...] = ()
    match_case: bool = False
    # An ID that many rows share, such as a card or a vendor. `levels` has its commonest values.
    repeats: bool = False
    names_files: bool = False  # Whether it was added to say which of several files a row is from.
    # Times that name a zone are moved to this one. Without one, all are taken as the clock showed.
    time_zone: str = ""
    lenient: bool = True  # Whether <0.05 and ="95" are numbers. In a version 1 model they are not.
    decimals: int | None = None  # How many the numbers usually have, unless that is very many.
    thousands: str = ""  # The mark between thousands, if the cells have one.
    unit_last: bool = False  # Whether a currency follows its number, as in 12 €.
    length: int = 0  # How many numbers a vector has.
    # The rest holds for one input, and is not saved.
    new_levels: int = field(default=0, compare=False)  # So many of the last were not fitted.
    # For the cells that differ from their column in having a percent sign.
    percent_factor: float = field(default=1, compare=False)
    usual_days: tuple[float, float] = field(default=(-math.inf, math.inf), compare=False)

    @property
    def used(self) -> bool:
        """Whether the column can enter a distance."""
        return self.role in USED_ROLES

    def to_json(self) -> dict[str, Any]:
        """Plain data, without what is at its default."""
        saved = {
            "reason": self.reason,
            "levels": list(self.levels),
            "asymmetric": self.asymmetric,
            "kind": self.kind,
            "decimal": self.decimal,
            "unit": self.unit,
            "size": self.size,
            "date_order": self.date_order,
            "na_values": list(self.na_values),
            "keep_values": list(self.keep_values),
            "match_case": self.match_case,
            "repeats": self.repeats,
            "names_files": self.names_files,
            "time_zone": self.time_zone,
            "strict": not self.lenient,
            "decimals": self.decimals,
            "thousands": self.thousands,
            "unit_last": self.unit_last,
            "length": self.length,
        }
        given = {k: v for k, v in saved.items() if v or (k == "decimals" and v is not None)}
        return {"name": self.name, "role": self.role, **given}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "ColumnSchema":
        """The inverse of `to_json`. Damage raises a KeyError or a TypeError."""
        return cls(
            name=_typed(data, "name", data["name"] and ""),
            role=_one_of(data["role"], ROLES),
            reason=_typed(data, "reason", ""),
            levels=_texts(data, "levels"),
            asymmetric=_typed(data, "asymmetric", False),
            kind=_one_of(data.get("kind", "number"), KINDS),
            decimal=_one_of(data.get("decimal", ""), ("", ".", ",")),
            unit=_typed(data, "unit", ""),
            size=_typed(data, "size", 0.0),
            date_order=_typed(data, "date_order", ""),
            na_values=_texts(data, "na_values"),
            keep_values=_texts(data, "keep_values"),
            match_case=_typed(data, "match_case", False),
            repeats=_typed(data, "repeats", False),
            names_files=_typed(data, "names_files", False),
            time_zone=_typed(data, "time_zone", ""),
            lenient=not _typed(data, "strict", False),
            decimals=_one_of(data.get("decimals"), (None, *range(16))),
            thousands=_typed(data, "thousands", ""),
            unit_last=_typed(data, "unit_last", False),
            length=_typed(data, "length", 0),
        )


@dataclass(frozen=True)
class Schema:
    """Reads later tables the way that the first one was read."""

    columns: tuple[ColumnSchema, ...]
    named: bool = True  # False for an array or a file without a header: match by position.
    separator: str = ""  # A file with another separator may have another decimal mark too.
    sheet: str = ""  # Preferred in a later workbook that has a sheet of this name.
    label: tuple[str, ...] = ()  # The columns that say which row is which.

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`."""
        return {
            "version": 2,
            "columns": [column.to_json() for column in self.columns],
            "named": self.named,
            "separator": self.separator,
            "sheet": self.sheet,
            "label": list(self.label),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Schema":
        """The inverse of `to_json`."""
        try:
            schema = cls(
                columns=tuple(map(ColumnSchema.from_json, data["columns"])),
                named=_typed(data, "named", True),
                separator=_typed(data, "separator", ""),
                sheet=_typed(data, "sheet", ""),
                label=_texts(data, "label"),
            )
        except (KeyError, TypeError) as error:
            raise AloofError(
                "damaged-model",
                "The description of the columns is damaged ({detail}). Save the model again.",
                detail=str(error),
            ) from error
        return schema if "version" in data else _as_version_1_reads(schema)


def _as_version_1_reads(schema: Schema) -> Schema:
    """Times are in UTC, bounds are no numbers, and the first two IDs or dates are the label."""
    columns = tuple(replace(c, lenient=False, time_zone="UTC") for c in schema.columns)
    ids = sorted((c for c in columns if c.role == "id"), key=lambda c: c.kind == "number")
    label = ids or [column for column in columns if column.role == "date"]
    return replace(schema, columns=columns, label=tuple(column.name for column in label[:2]))


def _typed(data: dict[str, Any], key: str, default: Any) -> Any:
    """A value, which must have the type of its default."""
    if type(value := data.get(key, default)) is not type(default):
        raise TypeError(f"{key} is {value!r}")
    return value


def _texts(data: dict[str, Any], key: str) -> tuple[str, ...]:
    texts = tuple(_typed(data, key, []))
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{key} must be a list of texts")
    return texts


def _one_of(value: Any, choices: tuple[Any, ...]) -> Any:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise TypeError(f"{value!r} is not one of {choices}")
    return value
