"""Guess what a column is for, from its name and all of its values. Each guess gives its reason."""

import re
from collections import Counter

import numpy as np

from aloof.errors import AloofError
from aloof.runtime.arrays import Floats
from aloof.table.spellings import fold, listing

Guess = tuple[str, str]  # A role and the reason for it.

# Last words of a name that always mean a label, and those that may also mean a measurement.
_ID_WORDS = {"id", "uuid", "guid", "identifier", "sku", "isbn", "ean", "phone", "ssn", "iban"}
_NUMBER_WORDS = {"number", "no", "nr", "num", "#"}
_LABEL_WORDS = _NUMBER_WORDS | {"key", "serial", "ref", "account"}
_CODE_WORDS = {"zip", "zipcode", "postcode", "plz", "fips", "code"}
# Whole numbers of one length under these are labels, even if they repeat.
_LONG_LABEL_WORDS = {"account", "acct", "ref", "serial", "mobile", "tel", "telephone", "fax"}
_NUMBERED_WORDS = {
    "customer",
    "client",
    "employee",
    "patient",
    "invoice",
    "order",
    "policy",
    "card",
}
_MEASURE_WORDS = {
    *("amount", "price", "cost", "total", "count", "qty", "quantity", "value", "reading", "age"),
    *("weight", "height", "depth", "distance", "speed", "dir", "direction", "temp", "temperature"),
}
_DURATION_WORDS = {"duration", "elapsed", "runtime", "spent"}
_COUNTER_NAME = re.compile(r"unnamed\W*0|unnamed_1|row|rowid|idx|index|__index_level_0__")
_TEXT_WORDS = {"comment", "note", "remark", "description", "message", "feedback"}
_DATE_WORDS = {"date", "datum", "datetime", "timestamp", "epoch", "when"}
_YES = {"yes", "y", "true", "t", "1", "+", "positive", "pos", "p", "present", "on", "x"}
_YES |= {"ja", "oui"}
_NO = {"no", "n", "false", "f", "0", "-", "negative", "neg", "absent", "off", "none", "nein", "non"}
MOST_LEVELS = 1000  # Past this, a column labels rows rather than groups them.


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+|#", spaced.lower()) or [""]


def _is_named_id(name: str) -> bool:
    words = _words(name)
    joined = r"(user|customer|order|item|product|movie|patient|sample|object|record|session)id"
    return words[-1] in _ID_WORDS or words[0] == "id" or bool(re.fullmatch(joined, words[-1]))


def _names_a_reference(words: list[str]) -> bool:
    """As `Mobile` and `Invoice no` do, but not `Invoice` or `Reynolds number`."""
    if len(words) > 1 and words[-1] in _NUMBER_WORDS:
        return words[-2] in _LONG_LABEL_WORDS | _ID_WORDS | _NUMBERED_WORDS
    return words[-1] in _LONG_LABEL_WORDS


def is_whole(values: Floats) -> bool:
    """Whether no value has a fraction."""
    return not any((part > np.floor(part)).any() for part in (values[:64], values))


def guess_for_numbers(name: str, values: Floats, whole_count: int | None = None) -> Guess:
    """A measurement is numeric even if its values are distinct or sorted.

    With `whole_count`, the values are a sample of so many, and include the extremes.
    """
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        return "constant", "it has no values"
    if low == high and np.isfinite(low):
        return "constant", "it has one value"
    words = _words(name)
    if _is_date(words, low, high):
        return "date", "its name and range say that it counts days or seconds"
    if not (np.isfinite(high - low) and is_whole(values)):
        return "numeric", "it holds numbers"
    if (low, high) == (0, 1):
        return "binary", "it holds only 0 and 1"
    if _is_named_id(name):
        return "id", "its name says so"

    seen = int(np.count_nonzero(~np.isnan(values)))
    count, span = whole_count or seen, high - low + 1
    same_length = low > 0 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if same_length and low >= 10_000 and _names_a_reference(words):
        return "id", "its name and values say that it numbers things"
    labelled = words[-1] in _LABEL_WORDS | _CODE_WORDS
    counter = bool(_COUNTER_NAME.fullmatch(name.lower()))
    if not (labelled or counter or count <= span <= count / 0.9):
        return "numeric", "it holds numbers"
    distinct = len(np.unique(values[~np.isnan(values)]))
    if distinct == seen:
        distinct = count
        if (span == count >= 5 and low in (0, 1)) or (count >= 20 and span <= count / 0.9):
            return "id", "it counts the rows"
        if counter and (name.lower() != "index" or span <= 3 * count) and low >= 0:
            return "id", "it numbers the rows"
    if words[-1] in _CODE_WORDS:
        return guess_for_codes(distinct, count)
    is_serial = distinct == span >= 20 or (same_length and low >= 1000 and distinct > 0.9 * count)
    if labelled and is_serial and low >= 0 and (len(words) > 1 or distinct == count):
        return "id", "its name and values say that it numbers things"
    return "numeric", "it holds numbers"


def _is_date(words: list[str], low: float, high: float) -> bool:
    """Whether a name and range mean seconds since 1970, YYYYMMDD, or a spreadsheet's days."""
    ranges = []
    if _DATE_WORDS.intersection(words) or words in (["time"], ["ts"]) or words[-1] == "at":
        ranges += [(9e8 * 1000**power, 4e9 * 1000**power) for power in range(4)]
    if _DATE_WORDS.intersection(words) - {"epoch"} and words[-2:] != ["to", "date"]:
        ranges += [(19e6, 21e6), (20_000, 60_000)]
    return any(start <= low and high <= stop for start, stop in ranges)


def is_padded_measurement(name: str, values: Floats) -> bool:
    """Whether whole numbers padded to one width, as loggers write them, measure something."""
    words, values = _words(name), values[~np.isnan(values)]
    if words[-1] in _LABEL_WORDS | _CODE_WORDS | _ID_WORDS | _LONG_LABEL_WORDS or words[0] == "id":
        return False
    if words[-1] in _MEASURE_WORDS or re.search(r"[(\[].+[)\]]$", name) or values.min() < 0:
        return True
    # Codes are handed out evenly, where measurements thin out towards their ends. The middle half
    # of an even spread takes up half of its range, and that of a bell curve under a third.
    lowest, low, high, highest = np.quantile(values, [0.01, 0.25, 0.75, 0.99])
    return bool(len(np.unique(values)) > 12 and high - low < 0.4 * (highest - lowest))


def guess_for_moments(name: str, kind: str) -> Guess:
    """Dates and times of day label rows, but 00:12:30 may also be a length of time."""
    if kind == "time" and _DURATION_WORDS.intersection(_words(name)):
        return "numeric", "its name says that it holds durations"
    return "date", "it holds dates" if kind == "date" else "it holds times of day"


def guess_for_codes(distinct: int, count: int) -> Guess:
    """Codes are categories if they repeat enough to form groups."""
    too_many = distinct > min(max(10, count / 2), max(100, count / 10), MOST_LEVELS)
    if too_many or distinct == count > 2:
        return "id", "its values are too many to be categories"
    return "binary" if distinct == 2 else "categorical", f"it has {distinct:,} different values"


def guess_for_text(name: str, examples: list[str], distinct: int, count: int, rows: int) -> Guess:
    """`count` of the `rows` have a value; `examples` are some of the `distinct` ones."""
    if distinct < 2:
        return "constant", "it has one value" if distinct else "it has no values"
    if _is_named_id(name):
        return "id", "its name says so"
    role, reason = guess_for_codes(distinct, count)
    words = np.mean([max(len(text.split()), _wide_characters(text) / 3) for text in examples])
    named = _words(name)[-1].removesuffix("s") in _TEXT_WORDS
    scarce = role == "id" or 2 * count < rows
    if (words >= 4 and scarce) or (named and (scarce or words >= 4)):
        return "text", "it holds remarks"
    return role, reason


def _wide_characters(text: str) -> int:
    """Chinese and Japanese have no spaces between their words."""
    return len(re.findall("[\u3040-\u9fff]", text))


def absent_then_present(
    name: str, levels: tuple[str, ...], counts: Counter[str], present: str
) -> tuple[str, str]:
    """Order an asymmetric column's levels. The user's word counts, then a yes, then the rarer."""
    by_key = {fold(level): level for level in levels}
    if len(levels) > 2 or (present and len(levels) == 2 and fold(present) not in by_key):
        raise AloofError(
            f"An asymmetric column has two values, one of which counts as present, but {name!r} "
            f"has {listing(levels)}. Name a yes/no column, as column or as column=value."
        )
    rarest = sorted(by_key.keys() - _NO, key=lambda key: (key not in _YES, counts[key], key))
    key = fold(present) if present else rarest[0] if rarest else "yes"
    absent = next((level for other, level in by_key.items() if other != key), "no")
    return absent, by_key.get(key, present or key)
