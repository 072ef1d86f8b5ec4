"""From a file or a frame to its cells, as they were typed."""
