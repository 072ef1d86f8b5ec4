"""Classical tests, which need no neighbours."""
