"""Density peaks, with the three-sigma rule."""
