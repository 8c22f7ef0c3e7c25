"""Embedded mode: a workspace, and the five services in one process with sinks to send to."""
