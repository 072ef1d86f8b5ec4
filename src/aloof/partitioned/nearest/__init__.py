"""Nearest neighbours across partitions."""
