"""From cells to typed columns: each column's kind, role and values."""
