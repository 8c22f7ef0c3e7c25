"""Starts child processes that have no keys, files or network. It loads no other library."""
