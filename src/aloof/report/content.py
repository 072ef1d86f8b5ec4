"""The finding in words, and how the file was read."""

from collections import Counter
from pathlib import Path
from typing import Any

from aloof.report.listing import Listing
from aloof.report.summary import describe_columns, describe_run, spell_pairs
from aloof.runtime.messages import count_of, share_of

Result = Any

_MOST_COLUMNS = 500


def finding(result: "Result") -> dict[str, Any]:
    flagged, rows = int(result.is_outlier.sum()), len(result.scores)
    # The name alone: the page is made to be sent on, and a folder's name is the sender's business.
    source = result.table.source
    name = Path(source).name if source not in (None, "-") else ""
    whole = f"the {count_of(rows, 'row')}" + (f" in {name}" if name else "")
    verb = "stands" if flagged < 2 else "stand"
    return {
        "name": name,
        "sentence": f"{f'{flagged:,}' if flagged else 'None'} of {whole} {verb} out.",
        "rows": rows,
        "flagged": flagged,
        "share": share_of(flagged, rows) if flagged else "",
        "unscored": sum(map(len, result.unscored.values())),
        "notes": result.notes,
        "chosen_cut": spell_pairs(vars(result.cut)),
    }


def commonest_reasons(listing: Listing) -> list[tuple[str, int]]:
    """The columns that give the first reason of the most listed outliers, and for how many."""
    blamed = (row["blamed"][0] for row in listing.rows if row["is_outlier"] and row["blamed"])
    return [(listing.names[place], count) for place, count in Counter(blamed).most_common(5)]


def background(result: "Result") -> dict[str, Any]:
    """How the file was read and the rows were scored."""
    method, summary = result.model.method, result.summary()
    facts = {"Read as": spell_pairs(result.table.reading), **describe_run(summary)}
    facts |= {"Looks for": method.finds}
    columns = describe_columns(result.table, _MOST_COLUMNS)
    uses = dict.fromkeys(summary["compared"], "yes") | dict.fromkeys(summary["places"], "as place")
    uses |= dict.fromkeys(result.model.selection.row_options.by or (), "as group")
    return {
        "facts": {
            title: text
            for title, text in facts.items()
            if text
            and title
            not in ("Compared", "Also checked", "Left out")  # The columns' table says more.
        },
        "columns": [column | {"use": uses.get(column["name"], "no")} for column in columns],
        "more_columns": len(result.table.columns) - len(columns),
        "compared": len(summary["compared"]),
    }
