"""Redrafts, actions that outlive a change, and what needs attention."""

import json
import time

import sqlalchemy as sa
from alembic import op

revision = "11"
down_revision = "10"

_API_RIGHTS = {
    "attention": "SELECT, INSERT, UPDATE (closed_at)",
    "tasks": "SELECT, INSERT, UPDATE (state, error, redrafted_by)",
    "exposures": "SELECT, INSERT",
    "documents": "SELECT, INSERT,"
    " UPDATE (retired_at, licence, permitted_use, delete_by, customer, dealt_with_at)",
}
# What came to nothing before that has been dealt with or forgotten, and would flood the list.
_RECENT_SECONDS = 7 * 86_400
_TASKS = sa.text(
    "SELECT id, account, record, state, frozen_grant, created_at FROM tasks"
    " WHERE erased_at IS NULL AND state <> 'running' AND id > :after AND (created_at > :since"
    " OR EXISTS (SELECT 1 FROM actions a WHERE a.task_id = tasks.id AND a.expires_at > :since))"
    " ORDER BY id LIMIT 1000"
)
_ACTIONS = sa.text(
    "SELECT id, task_id, tool, state, reason, created_at FROM actions"
    " WHERE task_id IN :ids AND NOT lookup AND replaced_by IS NULL"
).bindparams(sa.bindparam("ids", expanding=True))
_TAKEN_UP_SINCE = sa.text(
    "SELECT DISTINCT tool FROM actions WHERE account = :account AND record = :record"
    " AND task_id > :task AND NOT lookup"
    " AND state IN ('in_review', 'authorized', 'executing', 'done')"
)


def _items(task: sa.Row, actions: list[sa.Row]) -> list[dict[str, object]]:  # type: ignore[type-arg]
    grant = json.loads(task.frozen_grant)
    tools = {name: each["spec"] for name, each in grant["tools"].items()}
    effects = {name for name, spec in tools.items() if not spec.get("lookup")}
    replies = {name for name in effects if tools[name].get("reply")}
    standing = {each.tool for each in actions if each.state != "denied"}
    found = []
    for each in actions:
        arguments = tools.get(each.tool, {}).get("arguments", {}).values()
        pays = any(one["type"] == "money" for one in arguments) and each.reason != "lookup_first"
        if each.state in ("failed", "expired", "frozen", "superseded") or (
            each.state == "denied" and pays and each.tool not in standing
        ):
            found.append((each, each.state, each.id, {each.tool}))
    owed = replies or effects
    if task.state != "completed":
        found.append((task, f"task_{task.state}", None, owed))
    elif grant["customer"] and owed and owed.isdisjoint(standing) and not found:
        found.append((task, "unanswered", None, owed))
    if not found:
        return []
    place = {"account": task.account, "record": task.record or "", "task": task.id}
    taken_up = set(op.get_bind().execute(_TAKEN_UP_SINCE, place).scalars())
    return [
        {
            "id": f"att_{row.id[-32:]}",
            "account": task.account,
            "code": code,
            "task_id": task.id,
            "action_id": action_id,
            "awaits": "_reply" if wanted & replies else None,
            "created_at": row.created_at,
        }
        for row, code, action_id, wanted in found
        if taken_up.isdisjoint(wanted)
    ]


def _list_recent_failures(attention: sa.Table) -> None:
    connection, page = op.get_bind(), {"after": "", "since": time.time() - _RECENT_SECONDS}
    while tasks := connection.execute(_TASKS, page).all():
        actions: dict[str, list[sa.Row]] = {task.id: [] for task in tasks}  # type: ignore[type-arg]
        for action in connection.execute(_ACTIONS, {"ids": list(actions)}):
            actions[action.task_id].append(action)
        if items := [item for task in tasks for item in _items(task, actions[task.id])]:
            connection.execute(attention.insert(), items)
        page["after"] = tasks[-1].id


def upgrade() -> None:
    for name in ("redrafts", "redrafter", "feedback", "redrafted_by"):
        op.add_column("tasks", sa.Column(name, sa.Text))
    op.add_column("actions", sa.Column("own_grant", sa.Text))
    op.add_column("tasks", sa.Column("questions", sa.Integer))
    op.add_column("documents", sa.Column("dealt_with_at", sa.Double))
    op.add_column("documents", sa.Column("opened_record", sa.Boolean))
    attention = op.create_table(
        "attention",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("code", sa.Text, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("task_id", "action_id", "document_id", "awaits")),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("closed_at", sa.Double),
    )
    only = sa.text("closed_at IS NULL")
    for name, columns in (
        ("attention_open", ["account", "id"]),
        ("attention_by_task", ["task_id"]),
        ("attention_by_document", ["document_id"]),
    ):
        op.create_index(name, "attention", columns, postgresql_where=only, sqlite_where=only)
    _list_recent_failures(attention)

    if op.get_bind().dialect.name == "postgresql":
        run = op.get_bind().exec_driver_sql
        run("ALTER TABLE attention ENABLE ROW LEVEL SECURITY")
        run(
            "CREATE POLICY own_account ON attention"
            " USING (account = current_setting('sluicegate.account', true))"
        )
        role = run("SELECT quote_ident(current_database() || '_api')").scalar_one()
        for table, rights in _API_RIGHTS.items():
            run(f"GRANT {rights} ON {table} TO {role}")
