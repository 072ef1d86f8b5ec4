"""The `rule` check: relations that nearly all rows keep, found unasked.

- `rule` is the interface, and `equation`, `lookup` and `order` are its three kinds.
- Equations are proposed by `regression`, made exact by `fitting`, completed by `exceptions`, judged
  by `search`, stated once by `basis` and put into words by `wording`. `precision` says how each
  column was rounded.
- `blame` picks the likeliest wrong cell of a row that breaks a rule.
"""

from aloof.methods.auto.rules.check import RuleCheck

__all__ = ["RuleCheck"]
