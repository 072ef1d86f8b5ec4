"""Statistics of columns and of scores: sampling, scaling and thresholds."""
