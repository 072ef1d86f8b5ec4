"""A generated table of three species of bird. Row numbers 0, 1 and 2 modulo 3 are one each."""

import numpy as np
import polars as pl


def birds(count=300, seed=0):
    random, kind = np.random.default_rng(seed), np.arange(count) % 3
    size = random.normal(size=count)

    def measured(means, spread):
        return (np.array(means)[kind] + spread * (size + random.normal(size=count))).round(1)

    return pl.DataFrame(
        {
            "Species": np.array(["Small", "Middle", "Large"])[kind],
            "Island": random.choice(["North", "South", "Rock"], count, p=[0.5, 0.47, 0.03]),
            "Bill (mm)": measured([39, 49, 47], 1.5),
            "Flipper (mm)": measured([190, 196, 218], 2.5).round(),
            "Mass (g)": measured([3700, 3750, 5100], 200).round(),
        }
    )


def with_cell(table, row, column, value):
    return table.with_columns(table[column].clone().scatter(row, value))
