"""Distances: what they are (`Metric`), how they are decided, and how a filter estimates them."""

from aloof.engine.distance.metric import ColumnKind, Metric

__all__ = ["ColumnKind", "Metric"]
