"""The headline, the main problems, and how the file was read, for someone who has only the page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from aloof.messages import count_of, share_of, some_of
from aloof.report.data import Background, Counts, FindingList, ProblemTile
from aloof.report.summary import describe_run, spell_pairs

_FEW_FINDINGS = 10  # Up to here, the list itself is the overview.
_SAID_BY_THE_COLUMNS = ("Compared", "Also checked", "Left out")


class KindInWords(NamedTuple):
    name: str
    meaning: str


KINDS = {
    "unreadable": KindInWords("unreadable cell", "A cell cannot be what its column holds."),
    "batch": KindInWords("repeated fault", "Many cells are wrong in the same way."),
    "rule": KindInWords("broken rule", "A row breaks a relation that nearly all rows keep."),
    "typo": KindInWords("typo", "A rare category is one slip from a common one."),
    "value": KindInWords("odd value", "A cell is far from what the rest of its row predicts."),
    "duplicate": KindInWords("duplicate", "A row is a further copy of another."),
    "row": KindInWords("odd row", "A row is unlike the rows that it was compared with."),
    "spike": KindInWords("spike", "The readings leave their usual course for a short while."),
    "stuck": KindInWords("stuck value", "A value stops moving."),
    "shift": KindInWords("shift", "The readings change, and stay changed for a while or for good."),
    "shape": KindInWords("odd shape", "A stretch of readings has an unusual course."),
    "missing": KindInWords("gap", "A stretch of time has no readings."),
    "shared": KindInWords("shared event", "Most of the series did this at once."),
    "drift": KindInWords(
        "changed column", "A column has changed as a whole since the model was fitted."
    ),
}


def headline(counts: Counts) -> str:
    whole = f"the {count_of(counts.rows, 'row')}" + (f" in {counts.source}" * bool(counts.source))
    if not counts.flagged and counts.findings:
        return f"{count_of(counts.findings, 'finding')} in {whole}."
    verb = "stands" if counts.flagged < 2 else "stand"
    return f"{f'{counts.flagged:,}' if counts.flagged else 'None'} of {whole} {verb} out."


def lead(counts: Counts) -> str:
    """What the headline leaves out."""
    sentences = []
    if counts.flagged:
        sentences.append(f"That is {share_of(counts.flagged, counts.rows)}")
        if counts.findings != counts.flagged:
            sentences[0] += f", in {count_of(counts.findings, 'finding')}"
    elif counts.findings:
        sentences.append("No single row is flagged")
    if counts.known:
        verb = "is" if counts.known == 1 else "are"
        sentences.append(f"{count_of(counts.known, 'finding')} {verb} known, and {verb} not listed")
    if counts.unscored:
        sentences.append(f"{count_of(counts.unscored, 'row')} could not be checked")
    if counts.chosen_cut:
        cut = spell_pairs(counts.chosen_cut)
        sentences.append(f"The cut was set for this report ({cut}), and not found by the method")
    return " ".join(f"{sentence}." for sentence in sentences)


def main_problems(listing: FindingList, is_fleet: bool) -> list[dict[str, str]]:
    """Empty if there are so few findings that they speak for themselves."""
    if sum(problem.findings for problem in listing.problems) <= _FEW_FINDINGS:
        return []
    findings = {finding.number: finding for finding in listing.findings}
    problems = []
    for problem in listing.problems:
        worst = findings[problem.worst]
        title, example = _title(problem), worst.text
        if problem.findings > 1:
            where = f", in {worst.group}" if worst.group and len(problem.groups) > 1 else ""
            example = f"The worst{where}: {example}"
        elif problem.kind == "batch":  # Its text says it all, and may name further columns.
            title, example = worst.text, ""
        extent = _extent(problem, is_fleet)
        problems.append(
            {"kind": problem.kind, "title": title, "extent": extent, "example": example}
        )
    return problems


def _title(problem: ProblemTile) -> str:
    name = KINDS[problem.kind].name
    title = count_of(problem.findings, name) if problem.findings > 1 else name.capitalize()
    if not problem.columns:
        return title
    return (
        f"{title}{', mainly in' if problem.kind == 'row' else ' in'} {some_of(problem.columns, 2)}"
    )


def _extent(problem: ProblemTile, is_fleet: bool) -> str:
    parts = [count_of(problem.rows, "row")] if problem.rows not in (0, problem.findings) else []
    if len(problem.groups) > 2:
        parts.append(f"{len(problem.groups):,} {'series' if is_fleet else 'groups'}")
    elif problem.groups:
        parts.append(", ".join(problem.groups))
    return " · ".join(parts)


def how_it_was_read(background: Background) -> dict[str, Any]:
    summary = background.facts
    facts = {"Read as": spell_pairs(summary["reading"]), **describe_run(summary)}
    facts["Looks for"] = background.finds
    uses = dict.fromkeys(summary["checked"], "checked") | dict.fromkeys(summary["compared"], "yes")
    uses |= dict.fromkeys(summary["places"], "as place")
    uses |= dict.fromkeys(summary["details"].get("by", ()), "as group")
    columns: Sequence[dict[str, Any]] = [
        {**column, "use": uses.get(column["name"], "no")} for column in background.columns
    ]
    return {
        "facts": {t: text for t, text in facts.items() if text and t not in _SAID_BY_THE_COLUMNS},
        "columns": columns,
        "more_columns": len(summary["columns"]) - len(columns),
    }
