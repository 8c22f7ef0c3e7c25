"""Turns messages on a company's own topics into records, documents and tasks."""
