"""Moves documents, tasks and actions through their steps, in batches."""
