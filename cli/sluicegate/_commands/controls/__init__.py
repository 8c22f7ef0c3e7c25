"""The commands that pause a tool or shut a user out."""
