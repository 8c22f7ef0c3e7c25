"""The speed benchmark. docs/figures.md has its method and its figures."""
