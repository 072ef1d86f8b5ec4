"""What one cell's text can mean: a gap, a number, a date, or a category under another spelling.

Plain Python on single strings. The column parsers call this on samples and on odd cells only.
"""

import difflib
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from aloof.errors import AloofError
from aloof.messages import some_of

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV"]
DASHES = frozenset({"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"})
# Exact spellings, since Na, Nan and none are real categories.
MISSING = DASHES.union(
    ["", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>"],
    ["NULL", "null", "Null", "(null)", "\\N", "?", ".", "(blank)"],
    _SPREADSHEET_ERRORS,
)
# Among numbers and dates these are gaps too, in any letter case.
_MISSING_AMONG_NUMBERS = frozenset(spelling.lower() for spelling in MISSING).union(
    ["none", "nil", "missing", "unknown", "undefined", "no data", "not available", "-nan"],
    ["empty", "blank", "unbekannt", "inconnu", "desconocido"],
    ["nd", "n.d.", "n/d", "k.a.", "..", "...", ":", "/", "*"],
)

# How programs and people write the two values of a flag.
TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "0"], False)

_INVISIBLE = dict.fromkeys(map(ord, "\x00\u200b\u200e\u200f\u2060\ufeff"), "")
_PLAIN = _INVISIBLE | dict.fromkeys(map(ord, "\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}"), "-")
# Unicode normalisation would turn 10² into 102.
_PLAIN |= {ord(digit): f"^{digit}" for digit in "⁰¹²³⁴⁵⁶⁷⁸⁹"}
_PLAIN[ord("\N{RIGHT SINGLE QUOTATION MARK}")] = "'"


def tidy(text: str) -> str:
    """The text without stray spaces, invisible characters or full-width forms."""
    if not text.isascii() or "\x00" in text:
        text = unicodedata.normalize("NFKC", text.translate(_PLAIN))
    return " ".join(text.split())


def fold(text: str, match_case: bool = False) -> str:
    """What the spellings of one category or column name have in common."""
    if ".0" in (text := tidy(text)):
        text = re.sub(r"^(-?\d+)\.0+$", r"\1", text)  # A column of codes saved as floats.
    return text if match_case else text.casefold().removesuffix(".")


def find_name(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that `name` means, letter case and spaces aside."""
    if name in names:
        return name
    alike = [other for other in names if fold(other) == fold(name)]
    return alike[0] if len(alike) == 1 else None


def require_name(name: str, names: Collection[str]) -> str:
    """As `find_name`, but a name that isn't there is an error that suggests another."""
    if (found := find_name(name, names)) is not None:
        return found
    close = difflib.get_close_matches(name, names, n=1)
    if close:
        template = "There is no column {name!r}. Did you mean {close!r}?"
        raise AloofError("no-such-column", template, name=name, close=close[0])
    raise AloofError(
        "no-such-column",
        "There is no column {name!r}. The columns are {columns}.",
        name=name,
        columns=listing(names, 12),
    )


def quote(text: str) -> str:
    """A user's text, cut short for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listing(texts: Collection[str], most: int = 5) -> str:
    """The first few texts, quoted, and how many more there are."""
    return some_of(list(map(quote, texts)), most)


def is_gap(text: str) -> bool:
    """Whether a cell among numbers or dates says that there is no value."""
    return tidy(text).lower() in _MISSING_AMONG_NUMBERS


_CURRENCY = r"(?:US|[RACS]|NZ|HK)?[$£¥€₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_NUMBER = re.compile(
    rf"(?P<before>[-+(' ]{{0,3}})(?P<currency>{_CURRENCY})?(?P<between>[-+( ]{{0,2}})"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,400}[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    r"(?P<after>[-)]?) ?(?P<unit>(?:[^\W\d_]|[%‰°$£¥€₹₩₽₺₪฿])[^\s\d()]{0,11}(?:\^?[23])?)?"
    r"(?P<close>\)?)"
)


GROUP_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def grouped_digits(decimal: str) -> str:
    """A pattern for digits with this decimal mark, and thousands (or lakhs) marked or not."""
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:[{GROUP_SPACES}][0-9]{{3}})+)"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    return rf"(?:{grouped}{lakhs}|[0-9]*)(?:{mark}[0-9]*)?"


class Number(NamedTuple):
    """A number under each decimal mark that its spelling allows."""

    by_decimal: dict[str, float]
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        """Whether the decimal mark matters, as in 1,234."""
        return len(set(self.by_decimal.values())) > 1

    def value(self, decimal: str) -> float:
        """The value with this decimal mark, unless the spelling rules the mark out."""
        return self.by_decimal.get(decimal, next(iter(self.by_decimal.values())))


@lru_cache(maxsize=4096)
def read_number(text: str) -> Number | None:
    """Read such spellings as -1,234.5, 1.234,5, $12, (12), 12-, 12 % and 12 kg."""
    text = tidy(text)
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return Number(dict.fromkeys(".,", float("-inf" if text[0] == "-" else "inf")), "")
    if not (parts := _NUMBER.fullmatch(text)):
        return None
    signs = re.sub("[ ']", "", "".join(parts.group("before", "between", "after", "close")))
    if signs not in ("", "+", "-", "()"):
        return None
    sign, digits = "-" if signs in ("-", "()") else "", parts["digits"]
    by_decimal = {
        mark: float(
            sign
            + re.sub(rf"[^0-9{mark}]", "", digits).replace(",", ".")
            + (parts["exponent"] or "")
        )
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    if parts["exponent"] and len(by_decimal) > 1:  # 1.186e-01 has no thousands mark.
        by_decimal = {mark: by_decimal[mark] for mark in by_decimal if mark in digits} or by_decimal
    unit = (parts["currency"] or "") + (parts["unit"] or "")
    return Number(by_decimal, unit) if by_decimal else None


_DIGITS = {mark: re.compile(grouped_digits(mark)) for mark in ".,"}


def is_sign(unit: str) -> bool:
    """Whether a unit is a currency or percent sign, which people add to some cells only."""
    return bool(re.fullmatch(f"%|{_CURRENCY}", unit))


# These patterns also run in Polars, on lower-case text.
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_ENDINGS = "(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_MONTH = f"(?:{'|'.join(MONTHS)}){MONTH_ENDINGS}"
_DAY, YEAR = "[0-3]?[0-9]", "(?:1[5-9]|2[0-2])[0-9]{2}"
CLOCK = r"[0-2]?[0-9](?::[0-5][0-9](?::[0-6][0-9](?:[.,][0-9]+)?)?|\.[0-5][0-9]\.[0-5][0-9])"
TIME = rf"{CLOCK}(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+][0-9]{{2}}(?::?[0-9]{{2}})?))?"
ISO_DATE = r"[12][0-9]{3}-[01][0-9]-[0-3][0-9](?:[Tt ][0-9]{2}:[0-9:.]+[Zz]?)?"
DATE = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    rf"{YEAR}(?:[-/.年] ?[01]?[0-9][-/.月] ?{_DAY}[日.]?|[-/年][01]?[0-9]月?)"
    rf"|{_DAY}[-/.] ?{_DAY}[-/.] ?(?:{YEAR}|[0-9]{{2}})"
    rf"|(?:{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}|{_MONTH}\.? {_DAY}(?:st|nd|rd|th)?)"
    rf"[.,]?[-/ ]?(?:{YEAR}|[0-9]{{2}})"
    rf"|{_MONTH}[-/ ]{YEAR}"
    rf")(?:(?:t|,? +){TIME})?"
)


def is_moment(text: str) -> bool:
    """Whether a cell is a date, a time of day or both."""
    text = text.strip().lower()
    # The first two tests spare most tables from compiling the long pattern.
    if not re.search("[0-9][-/.:年].*[0-9]|[a-z]{3}.*[0-9]{2}", text[:60]):
        return False
    return bool(re.fullmatch(ISO_DATE, text) or re.fullmatch(f"{DATE}|{TIME}", text))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, which a column name seldom is."""
    return read_number(cell) is not None or is_moment(cell)
