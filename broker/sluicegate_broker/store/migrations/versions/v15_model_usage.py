"""Cancelled tasks, and what each task has used of the models."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "15"
down_revision = "14"

# None on `abandoned_steps`, since a step's id entitles to answer it.
_API_RIGHTS = {"task_tokens": "SELECT", "token_totals": "SELECT"}


def _create(name: str, **columns: Any) -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        name,
        sa.Column("id", serial, sa.Identity(), primary_key=True),
        sa.Column("account", sa.Text, nullable=False),
        *(sa.Column(column, type_, nullable=False) for column, type_ in columns.items()),
    )
    if op.get_bind().dialect.name == "postgresql":
        run = op.get_bind().exec_driver_sql
        run(f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY")
        run(
            f"CREATE POLICY own_account ON {name}"
            " USING (account = current_setting('sluicegate.account', true))"
        )
        if name in _API_RIGHTS:
            role = run("SELECT quote_ident(current_database() || '_api')").scalar_one()
            run(f"GRANT {_API_RIGHTS[name]} ON {name} TO {role}")


def upgrade() -> None:
    op.add_column("tasks", sa.Column("cancelled_at", sa.Double))
    count = {
        "model": sa.Text,
        "price": sa.Text,
        "input": sa.BigInteger,
        "output": sa.BigInteger,
        "estimated": sa.Boolean,
    }
    _create("task_tokens", task_id=sa.Text, **count)
    op.create_index("task_tokens_by_task", "task_tokens", ["task_id"])
    _create("token_totals", day=sa.Integer, workflow=sa.Text, **count, merged=sa.Boolean)
    op.create_index("token_totals_by_day", "token_totals", ["account", "day"])
    new = sa.text("NOT merged")
    op.create_index(
        "token_totals_unmerged", "token_totals", ["day"], postgresql_where=new, sqlite_where=new
    )
    step = {"step_id": sa.Text, "stage": sa.Text, "subject": sa.Text, "size": sa.BigInteger}
    _create("abandoned_steps", **step, due_at=sa.Double)
    op.create_index("abandoned_steps_by_step", "abandoned_steps", ["step_id"])
    op.create_index("abandoned_steps_by_age", "abandoned_steps", ["due_at"])
