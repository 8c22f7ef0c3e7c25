"""Reads the files that a command is given: documents, records and variables."""
