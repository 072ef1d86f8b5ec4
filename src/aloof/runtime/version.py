"""The release, where any layer can read it."""

VERSION = "0.3.0"
