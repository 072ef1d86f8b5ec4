"""The default method as a whole."""
