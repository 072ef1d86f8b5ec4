"""Traversals: the orders in which blocks of rows meet. Each serves every metric and collector."""
