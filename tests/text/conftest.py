import pytest

from sluicegate_broker.text import pool


@pytest.fixture
def taken_over(monkeypatch):
    monkeypatch.setattr(pool, "PROGRAM", ("tests.text.misbehaving_child",))
