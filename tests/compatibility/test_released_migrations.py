"""A migration that has been released is never edited."""

import hashlib
from pathlib import Path

import pytest

VERSIONS = Path(__file__).parents[2] / "broker/sluicegate_broker/store/migrations/versions"
# The start of each file's SHA-256 in its release.
RELEASED = {
    "v1_first_schema.py": "29675ccb9e992470",
    "v2_day_totals.py": "614ff58d89edf180",
}


@pytest.mark.parametrize(("name", "digest"), RELEASED.items())
def test_a_released_migration_is_unchanged(name, digest):
    assert hashlib.sha256((VERSIONS / name).read_text().encode()).hexdigest()[:16] == digest
