"""SIGHUP asks a broker to reload, unless it comes of the closing of its terminal."""

import asyncio
import os
import signal

# A terminal's program may send the signal a moment before it closes the terminal.
_CLOSING_SECONDS = 0.5


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


class Hangups:
    """Make it first of all: a signal that comes while the broker starts is kept for it."""

    def __init__(self) -> None:
        self.reload = asyncio.Event()
        self._had_terminal = _has_terminal()
        self._came_early = False
        # `nohup` has it ignored.
        self._outlives_terminal = signal.signal(signal.SIGHUP, self._keep) == signal.SIG_IGN

    def _keep(self, *_: object) -> None:
        self._came_early = True

    def _obey(self) -> None:
        if not self._had_terminal or _has_terminal():
            self.reload.set()
        elif self._outlives_terminal:
            self._had_terminal = False
        else:
            signal.raise_signal(signal.SIGTERM)

    def _heard(self) -> None:
        asyncio.get_running_loop().call_later(_CLOSING_SECONDS * self._had_terminal, self._obey)

    def listen(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._heard)
        if self._came_early:
            self._heard()
