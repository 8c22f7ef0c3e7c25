"""The folder in which embedded mode's sinks leave what they were sent."""

from datetime import UTC, datetime
from pathlib import Path


def write(outbox: Path, ending: str, content: bytes) -> str:
    """Returns the file's name, which sorts by time."""
    name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{ending}"
    outbox.mkdir(mode=0o700, exist_ok=True)
    # Renamed into place, so that whoever watches the folder never reads half a file.
    partial = outbox / f".{name}.part"
    partial.write_bytes(content)
    partial.rename(outbox / name)
    return name
