"""The statements of erasure, legal holds and retention."""
