"""The command that recalls a document."""
