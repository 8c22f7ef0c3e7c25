"""How a command ends. docs/reference/commands.md lists the same exit codes."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    SETUP = 2
    UNKNOWN = 3
    PENDING = 4
    CRASHED = 70


class Failure(Exception):
    """Ends a command with one line for its user. The text is escaped when it is printed."""

    def __init__(self, text: str, exit_code: Exit = Exit.FAILED) -> None:
        super().__init__(text)
        self.exit_code = exit_code


class Stopped(Exception):
    """A signal ended the work, and its clean-up has run."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number
