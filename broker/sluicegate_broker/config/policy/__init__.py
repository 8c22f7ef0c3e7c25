"""Reads the Cedar policy as trees, to find the rules that can err or never apply."""
