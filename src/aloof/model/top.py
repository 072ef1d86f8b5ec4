"""The rows farthest from their k-th neighbour, by a pruned search."""

from typing import Any

from aloof.engine.settings import SearchSettings
from aloof.messages import Message
from aloof.methods import TOP
from aloof.model.distance import DistanceOptions
from aloof.model.fit import fit_data
from aloof.model.options import Options, RowOptions
from aloof.model.run import Run
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.options import option_names, pick, refuse_unknown, require_choice
from aloof.stats.thresholds import Cut
from aloof.table import TableOptions

TOP_OPTIONS = (TOP, DistanceOptions, RowOptions, TableOptions, SearchSettings, StorageOptions)


def find_top(data: Any, **given: Any) -> Run:
    """A run whose `ranks` list those rows. All others score 0."""
    refuse_unknown(given, option_names(*TOP_OPTIONS))
    method, search = pick(TOP, given), pick(SearchSettings, given)
    what = Message("algorithm", "For this search, `algorithm`")
    require_choice(what, search.algorithm, method.algorithms)
    options = Options(method, pick(DistanceOptions, given), Cut(), search, frozenset(given))
    return fit_data(data, options, given)
