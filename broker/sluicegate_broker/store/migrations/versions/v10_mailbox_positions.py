"""How far each mailbox has been read."""

import sqlalchemy as sa
from alembic import op

revision = "10"
down_revision = "9"

# Not the lease's id, which entitles to answer it.
_SHOWN = "id, account, mailbox, since, skipped, succeeded_at, failed_at, fault, failures"
_API_RIGHTS = {"mailbox_positions": f"SELECT ({_SHOWN})"}


def upgrade() -> None:
    op.create_table(
        "mailbox_positions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("mailbox", sa.Text, nullable=False),
        sa.Column("lasting_id", sa.Text, nullable=False),
        sa.Column("desk", sa.Text),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("position", sa.Text),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("configured_since", sa.Double),
        sa.Column("skipped", sa.BigInteger, nullable=False),
        sa.Column("caught_up_at", sa.Double),
        sa.Column("due_at", sa.Double),
        sa.Column("lease_id", sa.Text),
        sa.Column("succeeded_at", sa.Double),
        sa.Column("failed_at", sa.Double),
        sa.Column("fault", sa.Text),
        sa.Column("failures", sa.Integer, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        run = op.get_bind().exec_driver_sql
        run("ALTER TABLE mailbox_positions ENABLE ROW LEVEL SECURITY")
        run(
            "CREATE POLICY own_account ON mailbox_positions"
            " USING (account = current_setting('sluicegate.account', true))"
        )
        role = run("SELECT quote_ident(current_database() || '_api')").scalar_one()
        run(f"GRANT {_API_RIGHTS['mailbox_positions']} ON mailbox_positions TO {role}")
