"""The checks that `auto` knows. To add one, import it and list it."""

from aloof.methods.auto.check import Check

# They run in `suite.ORDER`, whatever their order here.
CHECKS: list[type[Check]] = []
