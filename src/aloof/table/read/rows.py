"""Which rows below the header are data. A line that may be data is never dropped."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from aloof.messages import Listing, Message, Tally
from aloof.runtime.arrays import Flags, Integers
from aloof.table.options import TableOptions
from aloof.table.read.layout import Layout, several_tables
from aloof.table.read.lines import Line, count_values, is_remark
from aloof.table.read.totals import CALLED_TOTAL
from aloof.table.spellings import is_gap, quote

_LAST_ROWS = 50  # Footnotes are looked for in these.
_MOST_BREAKS = 50  # With more, blank lines are the file's habit, and do not set tables apart.
_SUMMARY = re.compile(
    r"(?i)((grand|overall|sub)[- ]?)?(totals?|sum|totale|totaal|summe|gesamt|suma|[合总總][计計]"
    r"|итого|average|mean|median|minimum|maximum|mittelwert|moyenne):?"
)
_STATISTIC = re.compile(r"(?i)(min|max|avg|sd|st\.? ?dev|std|count|n|.*(balance|saldo))[.:]?")
_CREDIT = re.compile(r"(?i)[*©†#`注]|\(?\d|end of\b|(data )?(sources?|notes?|quelle|数据来源)\W")
_MAY_BE_FOOTNOTE, _MAY_BE_UNITS = "it may be a footnote", "it may be a row of units"


class DataRows(NamedTuple):
    keep: Flags
    notes: list[Message]
    set_aside: dict[str, Integers]  # by their positions among the rows that are kept


def find_data_rows(
    frame: pl.DataFrame,
    layout: Layout,
    options: TableOptions,
    lines: Integers,
    counts: Integers | None = None,
) -> DataRows:
    """Sort out the rows of a frame of text, which are on these `lines` and had `counts` cells.

    Pass `skip_footer=0` for any batch but the last.
    """
    blank = _rows_equal_to(frame, [""] * frame.width)
    keep, notes = ~blank, []
    if layout.named:
        repeated = _rows_equal_to(frame, layout.header) & keep
        if repeated.any() and (layout.numeric or 2 * repeated.sum() < keep.sum() > frame.width > 1):
            keep &= ~repeated
            template = "Skipped the header where it is repeated ({count:,} times)."
            notes.append(Message("header-repeated", template, count=Tally(repeated.sum())))
    places = np.flatnonzero(keep)
    doubts = {int(places[0]): _MAY_BE_UNITS} if layout.may_have_units and len(places) else {}
    if options.skip_footer is not None:
        keep[places[max(0, len(places) - options.skip_footer) :]] = False
    else:
        footer = _find_footer(frame, places, layout, blank, counts)
        doubts |= {place: reason for place, reason in footer.items() if reason}
        if dropped := sorted(set(footer) - set(doubts)):
            keep[dropped] = False
            texts = [quote(" ".join(_line(frame, place)).strip()) for place in dropped]
            template = "Skipped below the data: {lines}. `skip_footer` overrides this."
            notes.append(Message("footer-skipped", template, lines=Listing(texts, len(texts), 3)))
    places = np.flatnonzero(keep) if not keep.all() else places
    if len(places) and (within := int(blank[places[0] : places[-1]].sum())):
        _require_one_table(frame, places, layout, blank, lines)
        template = "Skipped blank rows ({count:,}), which row numbers don't count."
        notes.append(Message("blank-rows", template, count=Tally(within)))
    set_aside = {
        reason: np.searchsorted(places, sorted(p for p in doubts if doubts[p] == reason))
        for reason in dict.fromkeys(doubts[place] for place in doubts if keep[place])
    }
    return DataRows(keep, notes, set_aside)


def with_totals(doubts: dict[str, Integers], totals: dict[str, Integers]) -> dict[str, Integers]:
    """Both, with each row under one reason."""
    merged = dict(totals)
    for reason, rows in doubts.items():
        for taken in totals.values():
            rows = np.setdiff1d(rows, taken)
        if len(rows):
            merged[reason] = np.union1d(merged.get(reason, rows), rows)
    return merged


def _line(frame: pl.DataFrame, place: int) -> list[str]:
    return [(cell or "").strip() for cell in frame.row(place)]


def _rows_equal_to(frame: pl.DataFrame, cells: Line) -> Flags:
    """Which rows hold these cells. Most are ruled out by their first cell alone."""
    first, wanted = frame.to_series(), cells[0].strip()
    may_equal = (first < "!") | (first > "~")  # Empty, or starting with some kind of space.
    if wanted:
        may_equal |= first.str.starts_with(wanted)
    places = may_equal.fill_null(True).arg_true().to_numpy()
    for column, cell in zip(frame, cells, strict=False):
        if not len(places):
            break
        text = column.gather(places).str.strip_chars(" \t\r\xa0\ufeff\x1a")
        places = places[(text == cell.strip()).fill_null(not cell.strip()).to_numpy()]
    found = np.zeros(frame.height, dtype=bool)
    found[places] = True
    return found


def _find_footer(
    frame: pl.DataFrame, places: Integers, layout: Layout, blank: Flags, counts: Integers | None
) -> dict[int, str]:
    """The last rows that are not plainly data: each with a doubt, or with none if it can't be."""
    last = places[1:][-_LAST_ROWS:].tolist()
    footer: dict[int, str] = {}
    unmarked: list[int] = []
    for place in reversed(last):
        row = _line(frame, place)
        is_odd = counts is not None and counts[place] not in layout.lengths
        is_apart = bool(blank[max(0, place - 10) : place].any())
        if (doubt := _doubt_about(row, layout, is_odd=is_odd, is_apart=is_apart)) is None:
            break
        label = next(filter(None, row))
        # A row that starts as others do is data, though it may have been cut short.
        above = frame.to_series(row.index(label)).gather(places[places < place][-_LAST_ROWS:])
        if above.str.starts_with(label).any():
            break
        footer[place] = doubt
        unmarked += [place] * (doubt == _MAY_BE_FOOTNOTE)
        if blank[place - 1]:  # Words below a blank line, with no values among them, are no data.
            footer |= dict.fromkeys(unmarked, "")
    return footer


def _doubt_about(row: Line, layout: Layout, is_odd: bool, is_apart: bool) -> str | None:
    """Why a last row may be no data; nothing if it surely is none, and None if it is data.

    It takes less if the row has an odd length, or stands apart below a blank one.
    """
    if all(map(is_gap, row)):
        return None
    label, is_set_off = next(filter(None, row)), is_odd or is_apart
    is_alone = sum(map(bool, row)) == 1 < len(layout.header)
    values, words = count_values(row, layout.numeric)
    if values and (_SUMMARY.fullmatch(label) or (is_apart and _STATISTIC.fullmatch(label))):
        return CALLED_TOTAL
    if values and not (is_alone and is_odd and label.endswith(")")):  # as in (30 rows)
        return "" if is_set_off and re.fullmatch(r"[^\d:]+:", row[0]) else None
    if not (layout.numeric or is_odd or (is_alone and is_apart)):
        return None
    if is_remark(row, 0 if is_odd else len(layout.header)):
        return "" if is_set_off or _CREDIT.match(label) else _MAY_BE_FOOTNOTE
    is_wordy = len(label.split()) >= (1 if is_apart else 2 if words else 3)
    return _MAY_BE_FOOTNOTE if (is_odd or is_alone) and is_wordy else None


def _require_one_table(
    frame: pl.DataFrame, places: Integers, layout: Layout, blank: Flags, lines: Integers
) -> None:
    """Refuse a second header, with values below it, that follows a blank line."""
    breaks = np.flatnonzero(blank[places[1:] - 1]) + 1
    for start in breaks.tolist() if len(breaks) <= _MOST_BREAKS else ():
        rows = [_line(frame, place) for place in places[start : start + 5].tolist()]
        for step in range(len(rows) - 2):  # A title or two may come first.
            if _is_header(rows[step], rows[step + 1 : step + 3], layout):
                raise several_tables(int(lines[places[start + step]]))


def _is_header(row: Line, below: list[list[str]], layout: Layout) -> bool:
    def extent(cells: Line) -> int:
        return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)

    names = [cell for cell in row if cell]
    every = range(len(row))
    if len(names) < 2 or len(set(names)) < len(names) or count_values(row, every)[0]:
        return False
    if not all(count_values(other, every)[0] and extent(other) == extent(row) for other in below):
        return False
    over_values = [place for place in every if all(count_values(b, [place])[0] for b in below)]
    words = count_values(row, over_values)[1]
    return words > 1 or (words == 1 and extent(row) != extent(layout.header))


def drop_padding(frame: pl.DataFrame, header: Line) -> tuple[pl.DataFrame, list[str]]:
    """Leave out the columns that have neither a name nor a value."""
    kept = {
        column.name: name
        for column, name in zip(frame, header, strict=False)
        if name.strip() or (column.str.strip_chars() != "").any()
    }
    return frame[list(kept)], list(kept.values())
