"""One file for each way to read cells, behind the interface in `base`."""

from aloof.table.infer.kinds.base import Guess, Kind
from aloof.table.infer.kinds.date import Dates
from aloof.table.infer.kinds.duration import Durations
from aloof.table.infer.kinds.number import Numbers
from aloof.table.infer.kinds.text import Texts
from aloof.table.infer.kinds.time import Times

__all__ = ["KINDS", "Guess"]

# A column is of the first kind that recognises it. Any column passes for text.
KINDS: dict[str, Kind] = {
    "date": Dates(),
    "number": Numbers(),
    "duration": Durations(),
    "time": Times(),
    "text": Texts(),
}
