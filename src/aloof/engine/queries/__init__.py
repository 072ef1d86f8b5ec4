"""The questions that an `Index` answers, each with its plans."""
