"""Measures the default engine on generated invoices."""
