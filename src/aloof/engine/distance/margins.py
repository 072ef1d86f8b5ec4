"""How far a key can be from the deciding distance. Exactness rests on this file.

Let r be the deciding distance of a pair in projected row units, L the length of the query's
projected row, and `root` the square root for squared keys and nothing otherwise. Rounding moves a
projected row by a fraction of its own length, and the other row's length is at most L + r. So there
are constants with

    shift = self.shift * L + self.floor        noise = self.noise * L ** (2 if squared else 1)
    root(key - noise) <= r * stretch + shift
    r <= (root(key + noise) + shift) * stretch

whatever the other row is. A wild row therefore widens no margin but its own.
"""

import math
from typing import Any, NamedTuple

from aloof.runtime.jit import compiled_methods


@compiled_methods
class Margins(NamedTuple):
    is_squared: bool
    stretch: float  # rounding that is relative to the distance
    shift: float  # rounding of the projected rows
    floor: float  # underflow
    noise: float  # cancellation in an expanded estimate

    def key_of(self, distance: Any) -> Any:
        return distance * distance if self.is_squared else distance

    def highest_key(self, distance: float, length: Any) -> Any:
        """No pair within `distance` has a key above this."""
        reach = distance * self.stretch + (self.shift * length + self.floor)
        return self.key_of(reach) + self.noise * self.key_of(length)

    def sure_key(self, distance: float, length: float) -> float:
        """Every pair with a key up to this is within `distance`."""
        reach = distance / self.stretch - (self.shift * length + self.floor)
        return self.key_of(reach) - self.noise * self.key_of(length) if reach > 0 else -math.inf

    def longest_distance(self, key: float, length: float) -> float:
        """No pair with a key up to `key` is farther apart than this."""
        highest = max(key + self.noise * self.key_of(length), 0.0)
        reach = math.sqrt(highest) if self.is_squared else highest
        return (reach + (self.shift * length + self.floor)) * self.stretch

    def doubtful_keys(self, key: float, length: float) -> tuple[float, float]:
        """A pair with a key below the first is nearer than any with `key` or more, and one with a
        key above the second is farther than any with `key` or less. Neither can tie."""
        lowest = max(key - self.noise * self.key_of(length), 0.0)
        reach = math.sqrt(lowest) if self.is_squared else lowest
        shortest = (reach - (self.shift * length + self.floor)) / self.stretch
        highest = self.highest_key(self.longest_distance(key, length), length)
        return self.sure_key(shortest * (1 - 1e-12), length), highest


@compiled_methods
class Rounding(NamedTuple):
    """The margins of keys that are in the order of the deciding distances, rounded to float32."""

    relative: float = 2.0**-21
    floor: float = 1e-37

    def doubtful_keys(self, key: float, length: float) -> tuple[float, float]:
        return key * (1 - self.relative) - self.floor, key * (1 + self.relative) + self.floor
