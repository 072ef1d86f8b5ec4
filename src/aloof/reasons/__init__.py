"""Why a row is far from the others: the cells that set it apart from the normal rows most like it.

It explains the methods that go by distance, which flag rows that need have no wrong cell. `auto`
says for itself what a cell should be (`methods.expected`), and takes only similar rows from here.

- `blame`      normal rows, and the cells of other rows that are out of line with them (arrays only)
- `scaler`     the scale on which rows are compared
- `similar`    finding the normal rows most like a row, with the engine
- `cells`      how far each cell is from those rows' values
- `sentences`  the same in the file's own terms: `Explanation`, and one line for each row
"""

from aloof.reasons.blame import Attribution, Reference, reference_size
from aloof.reasons.sentences import Comparison, Explanation, Reason

__all__ = ["Attribution", "Comparison", "Explanation", "Reason", "Reference", "reference_size"]
