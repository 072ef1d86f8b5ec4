"""The flags that say where a result goes, and what becomes of it there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import combinations
from typing import TYPE_CHECKING, Any

import click

from aloof.cli.gate import FAILED, Gate
from aloof.errors import AloofError
from aloof.messages import Option
from aloof.runtime.atomic import as_path

if TYPE_CHECKING:
    from aloof.model.run import Run

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
verbose_flag = click.option(
    "-v", "--verbose", is_flag=True, help="Also print the method's settings and its search."
)
output_flag = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write every row with its score, flag and reason. The extension picks the format; "
    "- is standard output.",
)
_RESULT_FLAGS = (
    output_flag,
    click.option(
        "--only-flagged",
        is_flag=True,
        help="Make -o a worklist: only the flagged rows, the worst first, with their numbers.",
    ),
    click.option("--findings", metavar="FILE", help="Write one line for each finding."),
    click.option(
        "--report",
        metavar="FILE.html",
        help="Write one self-contained page with the findings, the reasons and plots.",
    ),
    click.option(
        "--show",
        type=click.IntRange(min=0),
        default=10,
        metavar="N",
        help="How many of the worst findings to list. Default: 10.",
    ),
    click.option(
        "--fail-on",
        multiple=True,
        metavar="KINDS",
        help="Exit with status 3 if there is a finding of these kinds, or of any: drift,rule.",
    ),
    click.option(
        "--fail-above",
        metavar="SHARE",
        help="Exit with status 3 if more rows than this are flagged: 1%, 0.01, or a count.",
    ),
    verbose_flag,
    json_flag,
)


def result_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    for flag in reversed(_RESULT_FLAGS):
        command = flag(command)
    return command


@dataclass(frozen=True)
class Outputs:
    output: str | None = None
    only_flagged: bool = False
    findings: str | None = None
    report: str | None = None
    save: str | None = None
    show: int = 10
    fail_on: Sequence[str] = ()
    fail_above: str | None = None
    verbose: bool = False
    as_json: bool = False

    @classmethod
    def take_from(cls, flags: dict[str, Any]) -> "Outputs":
        """What is left of the flags are the options of the Python interface."""
        return cls(**{own.name: flags.pop(own.name) for own in fields(cls) if own.name in flags})

    @property
    def uses(self) -> list[str]:
        return ["model"] if self.save else []

    @property
    def gate(self) -> Gate:
        return Gate.parse(self.fail_on, self.fail_above)

    @property
    def _paths(self) -> dict[str, str]:
        names = ("output", "findings", "report", "save")
        return {name: path for name in names if (path := getattr(self, name)) is not None}

    def check(self, inputs: Sequence[str], known: str | None, on_cluster: bool) -> None:
        """Refuse, before any work, outputs that cannot be written or would destroy something."""
        from aloof.table import check_destination

        _ = self.gate  # which refuses a wrong kind or share
        if self.only_flagged and not self.output:
            raise AloofError("needs-output", "`only_flagged` chooses the rows of -o. Give -o too.")
        if self.save == "-":
            raise AloofError(
                "bad-destination", "A model cannot go to standard output. Give `save` a file name."
            )
        paths = self._paths | ({"json": "-"} if self.as_json else {})
        for (one, path), (other, second) in combinations(paths.items(), 2):
            if as_path(path).resolve() == as_path(second).resolve():
                raise AloofError(
                    "bad-destination",
                    "{one} and {other} both {use}. Use another name for one of them.",
                    one=Option(one),
                    other=Option(other),
                    use="use standard output" if path == "-" else f"name {path}",
                )
        # The known findings may be a person's only record of what they have looked at.
        inputs = [*inputs, *filter(None, [known])]
        if self.report is not None:
            from aloof.report.rendering import check_report_path

            check_report_path(self.report, *inputs)
        if self.output is not None:
            check_destination(self.output, *inputs, on_cluster=on_cluster)
        if self.findings is not None:
            check_destination(self.findings, *inputs)
        if self.save is not None:
            check_destination(self.save, *inputs, is_table=False)

    def write(self, run: "Run") -> None:
        from aloof.model.public import Result

        result = Result(run)
        if self.output:
            result.write(self.output, only_flagged=self.only_flagged)
        if self.findings:
            result.write_findings(self.findings)
        if self.report:
            result.report(self.report)
        if self.save:
            result.model.save(self.save)

    def show_and_judge(self, run: "Run", sources: Sequence[str]) -> int:
        """Print the summary, and return the exit status."""
        from aloof.cli import summary

        failures = self.gate.failures(run)
        if self.as_json:
            summary.print_json(run, self.show, failures)
        else:
            paths = list(self._paths.values())
            written = [path for path in paths if path != "-"]
            summary.print_text(run, sources, self.show, self.verbose, written, "-" in paths)
        for failure in failures:
            click.echo(f"Failed: {failure}.", err=True)
        return FAILED if failures else 0
