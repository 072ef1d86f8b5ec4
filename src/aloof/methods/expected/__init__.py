"""What each cell should be, given the rest of its row, and the odds that it is an error.

It works on arrays alone. docs/internals/expected.md gives the model and its constants.

- `predictor`  the entry: a model for each column, learned from a sample of rows
- `column`     one column's model: a mixture of its marginal distribution and its views
- `marginal`   how likely a value is in its column alone, and how likely as an error
- `shape`, `tails`  what it measures of a column for that
- `view`       one way to predict a column: a baseline, and the peers that share a leaf or a key
- `linear`     the baseline that other columns give
- `peers`      who a row's peers are: a `Forest` or a `Lookup`
- `encoding`   cells as codes, bins and logarithms, and each row's folds
- `growing`, `densities`  the kernels
"""

from aloof.methods.expected.predictor import CellPredictor, Rows
from aloof.methods.expected.view import Expectations

__all__ = ["CellPredictor", "Expectations", "Rows"]
