"""The options that override what is recognised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aloof.errors import AloofError
from aloof.methods.series import clock
from aloof.runtime.options import option


@dataclass(frozen=True)
class TimeOptions:
    time: Sequence[str] | Literal[False] | None = option(
        None,
        "The column of time in a series, or a date and a time of day. By default it is recognised.",
    )
    period: str | int | None = option(
        None,
        "The length of a series' cycle: day, week, year, 12h, or a number of readings. By default "
        "each series gets the one that predicts it best.",
    )
    timezone: str | None = option(
        None,
        "The zone whose clocks a series follows, such as Europe/Berlin. Times without a zone of "
        "their own are then taken as UTC.",
    )

    def __post_init__(self) -> None:
        given: object = self.time
        if given is not None and given is not False:
            names = given if isinstance(given, list | tuple) else [given]
            if given is True or not names:
                raise AloofError(
                    "bad-option-value",
                    "`time` must name the column that holds the time, not {value!r}.",
                    value=given,
                )
            object.__setattr__(self, "time", tuple(map(str, names)))
        if self.period is not None:
            clock.parse_period(self.period)
        if self.timezone is not None:
            clock.require_zone(self.timezone)
        if self.time is False and (self.period or self.timezone):
            raise AloofError(
                "bad-option-value", "Without a `time`, there can be no `period` or `timezone`."
            )
