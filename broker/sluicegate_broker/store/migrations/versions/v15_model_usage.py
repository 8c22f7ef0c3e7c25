"""Cancelled tasks, and what each task has used of the models."""

import sqlalchemy as sa
from alembic import op

revision = "15"
down_revision = "14"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("cancelled_at", sa.Double))
