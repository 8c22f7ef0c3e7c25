"""What tools answered, and the turns of a task."""

import sqlalchemy as sa
from alembic import op

revision = "14"
down_revision = "13"

# A person who settles an action as done starts its task's next turn.
_API_RIGHTS = {"tasks": "SELECT, INSERT, UPDATE (state, error, redrafted_by, awaits)"}


def upgrade() -> None:
    op.add_column("tasks", sa.Column("awaits", sa.Integer))
    op.add_column("actions", sa.Column("own_exposure", sa.Text))
    op.add_column("actions", sa.Column("result_values", sa.Text))
    op.add_column("actions", sa.Column("payee_key", sa.Text))
    keyed = sa.text("payee_key IS NOT NULL")
    op.create_index(
        "actions_by_payee_key",
        "actions",
        ["account", "payee_key"],
        sqlite_where=keyed,
        postgresql_where=keyed,
    )

    if op.get_bind().dialect.name == "postgresql":
        run = op.get_bind().exec_driver_sql
        role = run("SELECT quote_ident(current_database() || '_api')").scalar_one()
        run(f"GRANT {_API_RIGHTS['tasks']} ON tasks TO {role}")
