"""All work on text that an attacker may have written: filter, masking, marks and canaries."""
