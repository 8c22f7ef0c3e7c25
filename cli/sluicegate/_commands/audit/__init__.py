"""The commands that export the ledger, verify it and replay its decisions."""
