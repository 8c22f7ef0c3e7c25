"""The commands for erasure and legal holds."""
