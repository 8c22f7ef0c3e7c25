"""What tells a new sender name from a new server. Older actions have none, and count as both.

The API's role may also read which configuration is the newest, since an approval can void.
"""

import sqlalchemy as sa
from alembic import op

revision = "13"
down_revision = "12"
_API_RIGHTS = {"deployment": "SELECT"}


def upgrade() -> None:
    op.add_column("actions", sa.Column("route", sa.Text))
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        role = connection.scalar(sa.text("SELECT quote_ident(current_database() || '_api')"))
        run = connection.exec_driver_sql
        run("CREATE POLICY newest ON deployment FOR SELECT USING (name = 'configuration')")
        run(f"GRANT SELECT ON deployment TO {role}")
