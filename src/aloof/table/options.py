"""The override for each guess that reading a table makes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aloof.errors import AloofError
from aloof.messages import Message
from aloof.runtime.options import option, require_choice, require_count

ROLES = (
    "numeric",
    "categorical",
    "ordinal",
    "binary",
    "date",
    "id",
    "text",
    "constant",
    "vector",
    "ignored",
)
# The roles whose values can enter a distance.
USED_ROLES = frozenset({"numeric", "categorical", "ordinal", "binary"})
FORMATS = ("csv", "tsv", "excel", "parquet", "arrow", "jsonl", "json", "arff", "npy")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. Lists and mappings may also be given as a command line spells them."""

    columns: Sequence[str] | None = option(None, "Use only these columns: a,b,c.")
    ignore: Sequence[str] | None = option(None, "Leave these columns out: a,b,c.")
    label: Sequence[str] | None = option(None, "Call each row by these columns: invoice,vendor.")
    roles: Mapping[str, str] | None = option(
        None, "Set the roles of columns: zip=categorical,serial=id."
    )
    ordinal: Mapping[str, Sequence[str]] | None = option(
        None, "Ordered categories, lowest first: 'size=small<medium<large'."
    )
    asymmetric: Sequence[str] | None = option(
        None, "Yes/no columns in which two noes say nothing: fever,cough or test=positive."
    )
    na_values: Sequence[str] | None = option(
        None, "More values that mean missing: -200,unknown or, in one column, depth=-1."
    )
    keep_values: Sequence[str] | None = option(
        None, "Usual spellings of missing that are real values here: NA."
    )
    match_case: bool = option(False, "Tell categories apart by letter case, as in mW and MW.")
    format: str | None = option(None, f"The input's format: {', '.join(FORMATS)}.")
    sheet: str | None = option(None, "The workbook's sheet, by name or by number from 1.")
    encoding: str | None = option(None, "The text encoding, such as utf-8, cp1252 or shift_jis.")
    separator: str | None = option(None, "The character between cells, or tab or space.")
    decimal: str | None = option(None, "The decimal mark: '.' or ','.")
    date_order: str | None = option(None, "How to read 01/02/03: dmy, mdy or ymd.")
    header: bool | None = option(None, "Whether the table's first line names the columns.")
    skip_rows: int | None = option(None, "The number of lines above the table.")
    skip_footer: int | None = option(None, "The number of rows below the table.")

    def __post_init__(self) -> None:
        for name in ("columns", "ignore", "label", "asymmetric", "na_values", "keep_values"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _texts(value))
        if self.roles is not None:
            object.__setattr__(self, "roles", _roles(self.roles))
        if self.ordinal is not None:
            object.__setattr__(self, "ordinal", _ordinal_levels(self.ordinal))
        if self.header not in (None, True, False):
            raise AloofError(
                "bad-option-value",
                "`header` must be True or False, not {value!r}. Use `skip_rows` for lines above "
                "the table.",
                value=self.header,
            )
        if self.encoding:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError) as error:
                raise AloofError(
                    "bad-option-value",
                    "{value!r} is no encoding. Try utf-8 or cp1252.",
                    value=self.encoding,
                ) from error
        if self.separator is not None:
            separator = SEPARATOR_NAMES.get(self.separator, str(self.separator))
            if not re.fullmatch(r"[\x01-\x7f]", separator) or separator in '"\r\n':
                raise AloofError(
                    "bad-option-value",
                    "`separator` must be one ASCII character, tab or space, not {value!r}.",
                    value=separator,
                )
            object.__setattr__(self, "separator", separator)
        for name, choices in (
            ("format", FORMATS),
            ("decimal", (".", ",")),
            ("date_order", ("dmy", "mdy", "ymd")),
        ):
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), choices)
        for name in ("skip_rows", "skip_footer"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), minimum=0)


def _texts(value: Any) -> tuple[str, ...]:
    """One value or several, as text."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, value)) if several else (str(value),)


def _roles(value: Any) -> dict[str, str]:
    """Column to role, from a mapping or from texts such as `zip=categorical,serial=id`."""
    if not isinstance(value, Mapping):
        texts, value = _texts(value), {}
        for text in texts:
            if not re.search(r"=\s*\w+\s*$", text):
                raise AloofError(
                    "bad-option-value",
                    "`roles` must look like column=role, not {value!r}.",
                    value=text,
                )
            value.update(re.findall(r"(.+?)=\s*(\w+)\s*(?:,|$)", text))
    for name, role in value.items():
        require_choice(Message("role-of", "The role of {name!r}", name=name), role, ROLES)
    return {str(name): role for name, role in value.items()}


def _ordinal_levels(value: Any) -> dict[str, tuple[str, ...]]:
    """Column to levels, from a mapping or from texts such as `size=S<M<L` and `size=S,M,L`."""
    if not isinstance(value, Mapping):
        texts, value = _texts(value), {}
        for text in texts:
            several = re.fullmatch(r"(?:[^=,<]+=[^=,<]+(?:<[^=,<]+)+(?:,|$))+", text)
            for part in text.split(",") if several else [text]:
                name, equals, levels = part.partition("=")
                if not equals:
                    raise AloofError(
                        "bad-option-value",
                        "`ordinal` must look like size=S<M<L, not {value!r}.",
                        value=text,
                    )
                value[name] = levels
    return {
        str(name): tuple(level.strip() for level in levels.split("," if "," in levels else "<"))
        if isinstance(levels, str)
        else _texts(levels)
        for name, levels in value.items()
    }
