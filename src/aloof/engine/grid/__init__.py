"""Searches over a grid of cells, for tables of few columns."""
