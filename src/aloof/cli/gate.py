"""`--fail-on` and `--fail-above`, which stop a pipeline once the outputs are written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from aloof.errors import AloofError
from aloof.messages import count_of, share_of

if TYPE_CHECKING:
    from aloof.model.run import Run

FAILED = 3


@dataclass(frozen=True)
class Gate:
    kinds: frozenset[str]
    most_rows: int | None = None
    most_share: Fraction | None = None

    @classmethod
    def parse(cls, fail_on: Sequence[str], fail_above: str | None) -> "Gate":
        from aloof.methods.findings import KINDS
        from aloof.runtime.options import require_choice

        named = {kind.strip().lower() for given in fail_on for kind in given.split(",")}
        for kind in named:
            require_choice("fail_on", kind, (*KINDS, "any"))
        kinds = frozenset(KINDS if "any" in named else named)
        if fail_above is None:
            return cls(kinds)
        if parts := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(%?)", fail_above.strip()):
            number = Fraction(parts[1])
            if not parts[2] and number.denominator == 1 and "." not in parts[1]:
                return cls(kinds, most_rows=int(number))
            if (share := number / (100 if parts[2] else 1)) < 1:
                return cls(kinds, most_share=share)
        raise AloofError(
            "bad-option-value",
            "`fail_above` takes a share under 100%, such as 1% or 0.01, or a number of rows, such "
            "as 20, and not {given!r}.",
            given=fail_above,
        )

    def failures(self, run: "Run") -> list[str]:
        """Why the run does not pass. Known findings never count."""
        failures = []
        if self.kinds:
            kinds = [finding.kind for finding in run.worst_findings(with_known=False, most_names=0)]
            for kind in sorted(self.kinds.intersection(kinds)):
                failures.append(f"{count_of(kinds.count(kind), 'finding')} of the kind {kind}")
        if self.most_rows is not None and (count := len(run.new_outliers)) > self.most_rows:
            failures.append(f"{count_of(count, 'row')} flagged, which is over {self.most_rows:,}")
        if self.most_share is not None:
            count, limit = len(run.new_outliers), share_of(float(self.most_share))
            if count > self.most_share * run.row_count:
                share = share_of(count, run.row_count)
                failures.append(f"{share} of the rows flagged, which is over {limit}")
        return failures
