"""The child processes that do the text work."""


class TextFailure(Exception):
    """A child crashed, ran out of time or memory, or gave an answer that is not allowed."""
