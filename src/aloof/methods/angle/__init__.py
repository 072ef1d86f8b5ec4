"""Angle-based outliers."""
