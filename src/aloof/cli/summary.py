"""What `detect`, `score` and `top` print: the findings, worst first, and what they rest on."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from aloof.cli import display
from aloof.cli.flags import printable
from aloof.messages import count_of, share_of, some_of
from aloof.model.findings import Finding
from aloof.model.run import Run
from aloof.report.summary import describe_run, notes_beyond, spell_number
from aloof.stats.thresholds import Cut

_ROWS_WITHOUT_FINDINGS = 3
_ALWAYS_SHOWN = ("Groups", "Rules", "Compared", "Also checked", "Left out")
_MOST_RULES = 5


def print_json(run: Run, count: int, failures: Sequence[str]) -> None:
    summary = run.summary(as_flags=True)
    highest = _highest_rows(run, min(count, run.outlier_count or _ROWS_WITHOUT_FINDINGS))
    display.print_json(summary | {"highest": highest, "failed": failures})


def print_text(
    run: Run,
    sources: Sequence[str],
    count: int,
    verbose: bool,
    written: Sequence[str],
    to_stderr: bool,
) -> None:
    console = display.open_console(to_stderr)
    findings = run.worst_findings(count, with_known=False, most_names=0)
    worst = run.worst_findings(count, most_names=0) if run.known else findings
    console.print(_headline(run, sources))
    if findings:
        console.print()
        _print_findings(console, findings)
        if more := int((~run.is_known).sum()) - len(findings):
            console.print(
                f"... and {more:,} more. --show N lists more, and --findings FILE writes all."
            )
    elif (verbose or run.cut != Cut()) and not run.outlier_count and count:
        rows = _highest_rows(run, min(count, _ROWS_WITHOUT_FINDINGS))
        console.print("\nThe highest scores, none of them above the threshold:")
        columns = {
            "Row": [f"{row['row']:,}" for row in rows],
            "Label": [row["label"] for row in rows],
            "Score": [spell_number(row["score"], 3) for row in rows],
            "Reason": [row["reason"] for row in rows],
        }
        display.print_columns(console, columns, numbers=("Row", "Score"))
    console.print()
    facts = describe_run(run.facts())
    if not verbose and len(rules := facts["Rules"].splitlines()) > _MOST_RULES + 1:
        more_rules = f"and {len(rules) - _MOST_RULES} more, which --verbose lists"
        facts["Rules"] = "\n".join([*rules[:_MOST_RULES], more_rules])
    display.print_facts(console, {t: f for t, f in facts.items() if verbose or t in _ALWAYS_SHOWN})
    notes = run.notes if verbose else notes_beyond(run.notes, [(f.kind, f.column) for f in worst])
    display.print_notes(console, notes)
    if written:
        console.print(Text(printable(f"Wrote {' and '.join(written)}.")))


def _headline(run: Run, sources: Sequence[str]) -> Text:
    flagged, findings, known = run.outlier_count, len(run.findings), int(run.is_known.sum())
    where = printable(some_of(["standard input" if s == "-" else s for s in sources], 3))
    rest = f" in the {count_of(run.row_count, 'row')} of {where}"
    rest += f" ({share_of(flagged, run.row_count)})" if flagged else ""
    if findings != flagged or known:
        rest += f"{', in' if flagged else ', but'} {count_of(findings, 'finding')}"
    if known:
        rest += f", of which {known:,} {'is' if known == 1 else 'are'} known"
    lead = count_of(flagged, "outlier") if flagged else "No outliers"
    return Text.assemble((lead, "bold"), rest + ".")


def _print_findings(console: Console, findings: Sequence[Finding]) -> None:
    columns = {
        "Kind": [finding.kind for finding in findings],
        "Rows": [f"{finding.rows:,}" for finding in findings],
        "Row": ["" if finding.row is None else f"{finding.row + 1:,}" for finding in findings],
        "Score": [spell_number(finding.score, 3) for finding in findings],
        "Group": [finding.group or "" for finding in findings],
        "Finding": [finding.text for finding in findings],
    }
    # A column that would say the same on every line is left out.
    for title, usual in (("Kind", "row"), ("Rows", "1"), ("Row", ""), ("Group", "")):
        if set(columns[title]) == {usual}:
            del columns[title]
    display.print_columns(console, columns, numbers=("Rows", "Row", "Score"))


def _highest_rows(run: Run, count: int) -> list[dict[str, Any]]:
    rows = run.ranked(count)
    seen = zip(rows.tolist(), run.scored.scores_of(rows).tolist(), run.labelled(rows), strict=True)
    return [
        {
            "row": row + 1,
            "label": label or f"row {row + 1}",
            "score": score,
            "is_outlier": score > run.threshold,
            "reason": verdict.reason,
        }
        for row, score, (verdict, label, *_) in seen
    ]
