"""Tie the user's options, and a saved schema, to the columns of the table at hand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aloof.errors import AloofError
from aloof.table.options import USED_ROLES, TableOptions
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.spellings import find_name, fold, listing, require_name

# A file that aloof wrote can be read again without its old scores being compared.
_OWN_COLUMNS = (
    *("outlier_score", "is_outlier", "outlier_reason"),
    *("outlier_kind", "outlier_column", "outlier_expected", "outlier_finding"),
)


@dataclass
class Choice:
    """What the user said about one column."""

    role: str = ""
    reason: str = "you said so"
    wanted: bool = False  # Named in `columns`, so used whatever it looks like.
    levels: tuple[str, ...] = ()
    asymmetric: bool = False
    present: str = ""  # The level of an asymmetric column that counts.
    na_values: tuple[str, ...] = ()
    keep_values: tuple[str, ...] = ()
    date_order: str = ""
    unnamed: bool = False  # Left out only because `columns` names others.


def gather_choices(names: Sequence[str], options: TableOptions) -> dict[str, Choice]:
    """Sort the options by column. A name that the table lacks is an error."""
    choices = {name: Choice(date_order=options.date_order or "") for name in names}
    for name, role in (options.roles or {}).items():
        choices[require_name(name, choices)].role = role
    for name, levels in (options.ordinal or {}).items():
        choice = choices[require_name(name, choices)]
        choice.role, choice.levels = "ordinal", tuple(levels)
        if len({fold(level, options.match_case) for level in levels}) < max(2, len(levels)):
            raise AloofError(
                "too-few-levels",
                "Give {column!r} two or more different levels, as in size=S<M<L.",
                column=name,
            )
    for item in _split(options.asymmetric, choices):
        name, _, present = (item, "", "") if find_name(item, choices) else item.partition("=")
        choice = choices[require_name(name, choices)]
        choice.role, choice.asymmetric, choice.present = "binary", True, present.strip()
    for option in ("na_values", "keep_values"):
        for item in _split(getattr(options, option), choices):
            column, _, value = item.rpartition("=")
            for name in [require_name(column, choices)] if column else names:
                setattr(choices[name], option, (*getattr(choices[name], option), value.strip()))

    wanted = {require_name(name, choices) for name in _split(options.columns, choices)}
    ignored = {require_name(name, choices) for name in _split(options.ignore, choices)}
    for name, choice in choices.items():
        choice.wanted = name in wanted
        if choice.wanted and not choice.role:
            choice.reason = "you named it"
        if name in ignored:
            choice.role, choice.reason = "ignored", "you left it out"
        elif choice.role and choice.role not in USED_ROLES:
            pass
        elif name.startswith(_OWN_COLUMNS) and not (choice.wanted or choice.role):
            choice.role, choice.reason = "ignored", "it is the result of an earlier run"
        elif options.columns is not None and not choice.wanted:
            choice.unnamed = True
            choice.role, choice.reason = "ignored", "it is not among the columns that you named"
    return choices


def given_label(names: Sequence[str], options: TableOptions) -> tuple[str, ...]:
    """The columns that the user wants rows to be called by."""
    return tuple(require_name(name, names) for name in _split(options.label, names))


def _split(items: Iterable[str] | None, names: Iterable[str]) -> list[str]:
    """Split items at commas, but not within a column's name."""
    if not items:
        return []
    with_commas = {fold(name) for name in names if "," in name}
    found = []
    for item in items:
        parts = item.split(",")
        while parts:
            joined = (",".join(parts[:count]) for count in range(len(parts), 1, -1))
            whole = (text for text in joined if fold(text.split("=")[0]) in with_commas)
            longest = min(whole, key=len, default=parts[0]) if with_commas else parts[0]
            found.append(longest)
            parts = parts[longest.count(",") + 1 :]
    return [item for item in found if item.strip()]


def match_schema(names: Sequence[str], named: bool, schema: Schema) -> list[ColumnSchema]:
    """The saved description of each of these columns. Only the compared ones must be there."""
    used = [column for column in schema.columns if column.used]
    saved = {column.name: column for column in schema.columns}
    # A pandas frame's 0, 1, 2 are made up, but they follow their columns when those are moved.
    has_all = {column.name for column in used} <= set(names)
    by_name = (named and schema.named) or (has_all and (named or all(map(str.isdigit, names))))
    if not by_name:
        for columns in (list(schema.columns), used):
            if len(columns) == len(names):
                return columns
        raise AloofError(
            "wrong-width",
            "The model was fitted on {fitted} columns and compares {compared} of them, but the "
            "new rows have {given}. Without names, columns are matched by position.",
            fitted=len(saved),
            compared=len(used),
            given=len(names),
        )
    present = dict.fromkeys(names)
    matches = {find_name(name, present): saved[name] for name in saved if name not in present}
    matches |= {name: saved[name] for name in names if name in saved}
    found = {column.name for name, column in matches.items() if name is not None}
    if missing := [column.name for column in used if column.name not in found]:
        raise AloofError(
            "missing-column",
            "The new rows have no column {missing}, which the model compares. Their columns are "
            "{columns}. Add or rename it, or fit again without it.",
            missing=listing(missing),
            columns=listing(names, 12),
        )
    extra = "the model was fitted without it"
    return [matches.get(name, ColumnSchema(name, "ignored", extra, kind="text")) for name in names]
