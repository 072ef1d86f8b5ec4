"""Generated tables with something to report, and the data in a page."""

import json
import re

import numpy as np
import polars as pl

import aloof
from support.contract import sample_rows
from support.ledger import ledger, with_cells
from support.readings import fleet, fleet_values

MARKUP = "</script><b>x</b><!--&amp;%{y}"
PICTURES = {
    "peaks": {},
    "angle": {"n_neighbors": 20},
    "db": {"radius": 2, "max_count": 3, "scale": "none", "columns": ["x0", "x1"]},
    "spatial": {"coordinates": "x1,x2"},
}


def pictured(method, **more):
    table = pl.DataFrame(sample_rows(), ["x0", "x1", "x2"])
    if "by" in more:
        table = table.with_columns(half=pl.Series(["even", "odd"] * len(table))[: len(table)])
    result = aloof.detect(table, method, **(PICTURES[method] | more))
    return result, {trace.name: trace for trace in result.figures()["method"].data}


def faulty_ledger(count=1500):
    """A code for "missing" in every tenth weight, a wrong total and a typo."""
    frame = with_cells(ledger(count), {(7, "total"): 99_999.5, (21, "city"): "Bostn"})
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).integers(0, 700, count)
    return frame.with_columns(
        weight=pl.when(pl.int_range(count) % 10 == 3).then(-999.0).otherwise("weight"),
        day=pl.Series(days).dt.to_string("%d/%m/%Y"),
        remark=pl.Series(
            [f"Spoke with customer {row} about it, ref {row}x" for row in range(count)]
        ),
    )


def faulty_fleet():
    """A spike in m3, a stuck day in m5, and two days without readings in m8."""
    values = fleet_values(hours=24 * 28)
    values[3, 400] *= 3
    values[5, 200:224] = values[5, 200]
    values[8, 500:548] = np.nan
    return fleet(values).drop_nans().with_columns(meter=pl.format("meter-{}-x", "meter"))


def page_text(result, folder):
    result.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def page_data(result, folder):
    return json.loads(re.search(r'id="data">(.*?)</script>', page_text(result, folder))[1])
