"""The commands that bring in records and documents."""
