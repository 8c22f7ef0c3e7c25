"""Replays AgentDojo's ground truths through the broker's own checks. See docs/figures.md."""

VERSION = "v1.2.2"
