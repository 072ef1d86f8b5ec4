"""Counting the rows within a radius, across partitions."""
