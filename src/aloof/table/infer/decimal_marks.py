"""Settle what 1,234 and 1.234 mean, from a column's own cells and then from the other columns."""

from collections import Counter
from dataclasses import replace

from aloof.errors import AloofError
from aloof.messages import Message, Option
from aloof.table.cells import Cells
from aloof.table.infer.raw import RawColumn
from aloof.table.options import TableOptions
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.spellings import quote


class DecimalMarks:
    """Every other spelling of a number speaks for itself."""

    def __init__(
        self, cells: Cells, raws: list[RawColumn], options: TableOptions, schema: Schema | None
    ) -> None:
        self.cells, self.given, self.schema = cells, options.decimal, schema
        self.separator = cells.reading.get("separator", "")
        odd = [raw.survey for raw in raws if not raw.is_plain]
        self.votes = Counter(s.decimal for s in odd if s.decimal and s.share > 0.5)
        # The usual file needs no closer look at its plain columns.
        self.is_usual = self.separator == "," and not self.votes[","] and self.given != ","
        if not self.is_usual:
            self.votes.update(r.survey.decimal for r in raws if r.is_plain and r.survey.decimal)

    def infer(self, raw: RawColumn, spec: ColumnSchema) -> tuple[ColumnSchema, str]:
        """The column's decimal mark and unit; and `guess` or `error` if the mark is in doubt."""
        if spec.kind != "number":
            return spec, ""
        if raw.plain is None:
            return replace(spec, decimal="") if spec.decimal else spec, ""
        is_frozen = bool(self.schema and spec.decimal and self.schema.separator == self.separator)
        if raw.is_plain and self.is_usual and not (is_frozen and spec.decimal == ","):
            return replace(spec, decimal="."), ""
        seen, doubt = raw.survey, ""
        if not self.schema:
            spec = replace(spec, unit=seen.unit)
        shown = seen.decimal or next((mark for mark, _ in self.votes.most_common(1)), "")
        if self.given:
            decimal = self.given
        elif is_frozen and seen.ambiguous:
            decimal = shown or spec.decimal
            if decimal != spec.decimal:  # A few rows can't show that the convention has changed.
                doubt = "guess" if raw.sample.total >= 20 else "error"
        elif raw.cells.name in self.cells.point_columns:
            decimal = seen.decimal or "."
        elif shown or not seen.ambiguous:
            decimal = shown
            # Beside 950, a column full of 1,360 may have been pasted in from another source.
            is_odd = not seen.decimal and seen.has_bare and seen.ambiguous_count > 2
            doubt = "guess" if is_odd and shown in seen.ambiguous else ""
        elif self.separator == ",":
            decimal, doubt = ".", "guess" if "," in seen.ambiguous else ""
        else:
            # If every cell has the mark, the two readings differ only in their unit.
            decimal = "," if "," in seen.ambiguous and self.separator == ";" else "."
            is_comma = "," in seen.ambiguous
            may_be_thousands = is_comma or self.separator == ";" or seen.ambiguous_count > 2
            unsafe = (seen.has_bare and may_be_thousands) or (self.schema and is_comma)
            doubt = "error" if unsafe else "guess"
        return replace(spec, decimal=decimal), doubt

    def explain(self, raw: RawColumn, spec: ColumnSchema, doubt: str) -> Message:
        """The note for a guess. Worse doubt is an error."""
        cell = raw.survey.ambiguous
        row = raw.row_of(cell)
        place = Message("cell", "{text} in row {row} of", text=quote(cell), row=row)
        where = place if row else Message("cell", "{text} in", text=quote(cell))
        if doubt == "error":
            raise AloofError(
                "ambiguous-decimal",
                "The mark in {where} column {column!r} may be a decimal mark or a "
                "thousands mark, and the file doesn't settle which. Name the decimal mark with "
                "{point} or {comma}",
                where=where,
                column=spec.name,
                point=Option("decimal", "."),
                comma=Option("decimal", ","),
            )
        return Message(
            "decimal-guessed",
            "The mark in {where} column {column!r} was taken for a {meaning} mark. "
            "`decimal` overrides this.",
            where=where,
            column=spec.name,
            meaning="decimal" if spec.decimal in cell else "thousands",
        )
