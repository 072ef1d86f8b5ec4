"""Why a row is odd: the cells that set it apart from the normal rows most like it.

- `reference`  normal rows, and the cells of other rows that are out of line with them (arrays only)
- `similar`    finding the normal rows most like a row, with the engine
- `cells`      how far each cell is from those rows' values
- `sentences`  the same in the file's own terms: `Explanation`, and one line for each row
"""

from aloof.reasons.blame import Findings, Reference, reference_size
from aloof.reasons.sentences import Comparison, Explanation, Reason

__all__ = ["Comparison", "Explanation", "Findings", "Reason", "Reference", "reference_size"]
