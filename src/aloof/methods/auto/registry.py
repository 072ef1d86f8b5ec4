"""The checks that `auto` knows. To add one, import it and list it."""

from aloof.methods.auto.batches import BatchCheck
from aloof.methods.auto.check import Check
from aloof.methods.auto.row.check import RowCheck
from aloof.methods.auto.rules import RuleCheck
from aloof.methods.auto.typo import TypoCheck
from aloof.methods.auto.unreadable import UnreadableCheck
from aloof.methods.auto.value import ValueCheck

# They run in `suite.ORDER`, whatever their order here.
CHECKS: list[type[Check]] = [
    UnreadableCheck,
    BatchCheck,
    TypoCheck,
    RuleCheck,
    ValueCheck,
    RowCheck,
]
