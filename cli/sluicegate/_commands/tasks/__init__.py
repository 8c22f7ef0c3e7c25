"""The commands that start, show and review work."""
