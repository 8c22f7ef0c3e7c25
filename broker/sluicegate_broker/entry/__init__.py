"""The ways in. Each reads its own protocol, and calls the application layer."""
