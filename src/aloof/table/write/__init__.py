"""The input again, with the added columns, in any format."""
