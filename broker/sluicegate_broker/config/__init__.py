"""The operator's files and variables, and every settings model."""
