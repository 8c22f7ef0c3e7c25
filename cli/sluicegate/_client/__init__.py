"""The Python client. The package `sluicegate` gives out its public names."""
