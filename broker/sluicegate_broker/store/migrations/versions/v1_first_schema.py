"""The first schema."""

import sqlalchemy as sa
from alembic import op

from sluicegate_infra.settings import SetupError

revision = "1"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# What the API's role may do. It never reads a step's id or message, and changes no ledger row.
_API_RIGHTS = {
    "records": "SELECT, INSERT, UPDATE",
    "record_readers": "SELECT, INSERT, DELETE",
    "documents": "SELECT, INSERT, UPDATE (retired_at, licence, permitted_use, delete_by)",
    "files": "SELECT, INSERT",
    "passages": "SELECT",
    "tasks": "SELECT, INSERT, UPDATE (state, error)",
    "exposures": "SELECT",
    "actions": "SELECT, INSERT, UPDATE",
    "pauses": "SELECT, INSERT, DELETE",
    "revocations": "SELECT, INSERT, DELETE",
    "alerts": "SELECT",
    "steps": "SELECT (account, stage, subject), INSERT",
    "ledger": "SELECT, INSERT",
    "checkpoints": "SELECT",
    "holds": "SELECT",
    "erasures": "SELECT",
    "idempotency_keys": "SELECT, INSERT",
    "source_messages": "SELECT, INSERT",
}


def upgrade() -> None:
    _create_tables()
    if op.get_bind().dialect.name == "postgresql":
        _index_words_in_postgresql()
        _secure_rows()
    else:
        _index_words_in_sqlite()


def _index_words_in_postgresql() -> None:
    op.execute(
        "ALTER TABLE passages ADD COLUMN words tsvector"
        " GENERATED ALWAYS AS (to_tsvector('english', text)) STORED"
    )
    op.execute("CREATE INDEX passage_words ON passages USING gin (words)")


def _index_words_in_sqlite() -> None:
    op.execute(
        "CREATE VIRTUAL TABLE passage_words USING fts5"
        "(text, content='passages', content_rowid='id', tokenize='porter unicode61')"
    )
    op.execute(
        "CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN"
        " INSERT INTO passage_words (rowid, text) VALUES (new.id, new.text); END"
    )
    op.execute(
        "CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN"
        " INSERT INTO passage_words (passage_words, rowid, text)"
        " VALUES ('delete', old.id, old.text); END"
    )


def _secure_rows() -> None:
    """The API switches to a role that sees one account. The flow stays the tables' owner."""
    connection = op.get_bind()
    name, schema, exists, may_create = connection.execute(
        sa.text(
            "SELECT quote_ident(current_database() || '_api'), quote_ident(current_schema()),"
            " EXISTS (SELECT FROM pg_roles WHERE rolname = current_database() || '_api'),"
            " rolcreaterole OR rolsuper FROM pg_roles WHERE rolname = current_user"
        )
    ).one()
    run = connection.exec_driver_sql
    if not exists:
        if not may_create:
            raise SetupError(
                "Row-level security needs a role that the broker's database user cannot create. "
                f"Have an administrator run: CREATE ROLE {name}; GRANT {name} TO <that user>;"
            )
        run(f"CREATE ROLE {name} NOLOGIN")
        run(f"GRANT {name} TO CURRENT_USER")
    run(f"GRANT USAGE ON SCHEMA {schema} TO {name}")
    for table, rights in _API_RIGHTS.items():
        run(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
        run(
            f"CREATE POLICY own_account ON {table}"
            " USING (account = current_setting('sluicegate.account', true))"
        )
        run(f"GRANT {rights} ON {table} TO {name}")
    run("CREATE POLICY every_account ON pauses FOR SELECT USING (account = '')")
    # With no policy, these would show the API's role nothing even if it were given a right.
    for table in ("leases", "dead_letters", "notices", "sign_ins", "deployment", "event_ranges"):
        run(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")


def _partial_index(
    name: str, table: str, columns: list[str], where: str, unique: bool = False
) -> None:
    only = sa.text(where)
    op.create_index(name, table, columns, unique=unique, postgresql_where=only, sqlite_where=only)


def _create_tables() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("action_id", sa.Text(), nullable=True),
        sa.Column("documents", sa.Text(), nullable=False),
        sa.Column("detectors", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("alerts_by_account", "alerts", ["account", "id"])
    op.create_table(
        "checkpoints",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("checkpoint", sa.Text(), nullable=False),
        sa.Column("published", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "sequence"),
    )
    _partial_index("checkpoints_unpublished", "checkpoints", ["created_at"], "NOT published")
    op.create_table(
        "dead_letters",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=True),
        sa.Column("partition", sa.BigInteger(), nullable=False),
        sa.Column("offset", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("redriven_at", sa.Double(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("step_id", sa.Text(), nullable=True),
        sa.Column("letter", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("dead_letters_by_age", "dead_letters", ["created_at"])
    op.create_index("dead_letters_once", "dead_letters", ["worker", "sha256"], unique=True)
    op.create_table(
        "documents",
        sa.Column("number", _SERIAL, sa.Identity(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=True),
        sa.Column("home", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("from_customer", sa.Boolean(), nullable=False),
        sa.Column("never_reproduce", sa.Boolean(), nullable=False),
        sa.Column("uploader", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("warnings", sa.Text(), nullable=False),
        sa.Column("passages", sa.Integer(), nullable=False),
        sa.Column("hidden", sa.Text(), nullable=False),
        sa.Column("suspicions", sa.Text(), nullable=False),
        sa.Column("vectors", sa.Text(), nullable=True),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("first_number", sa.BigInteger(), nullable=True),
        sa.Column("retired_at", sa.Double(), nullable=True),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("licence", sa.Text(), nullable=True),
        sa.Column("permitted_use", sa.Text(), nullable=True),
        sa.Column("delete_by", sa.Double(), nullable=True),
        sa.Column("recalled_at", sa.Double(), nullable=True),
        sa.Column("erased_at", sa.Double(), nullable=True),
        sa.Column("traceparent", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("documents_by_account", "documents", ["account", "number"])
    _partial_index("documents_by_age", "documents", ["created_at"], "erased_at IS NULL")
    op.create_index("documents_by_content", "documents", ["account", "sha256"])
    _partial_index(
        "documents_by_external_id",
        "documents",
        ["account", "external_id"],
        "external_id IS NOT NULL AND retired_at IS NULL",
    )
    op.create_index("documents_by_home", "documents", ["account", "home"])
    _partial_index("documents_missing_vectors", "documents", ["account"], "vectors = 'missing'")
    _partial_index("documents_parsing", "documents", ["account", "home"], "state = 'parsing'")
    _partial_index(
        "documents_retired",
        "documents",
        ["retired_at"],
        "retired_at IS NOT NULL AND vectors IS NOT NULL",
    )
    _partial_index("documents_to_delete", "documents", ["delete_by"], "delete_by IS NOT NULL")
    op.create_table(
        "erasures",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("receipt", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("erasures_by_account", "erasures", ["account", "id"])
    op.create_table(
        "holds",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("records", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("placed_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("holds_by_account", "holds", ["account", "id"])
    op.create_table(
        "idempotency_keys",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "key"),
    )
    op.create_index("idempotency_keys_by_age", "idempotency_keys", ["created_at"])
    op.create_table(
        "ledger",
        sa.Column("id", _SERIAL, sa.Identity(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=True),
        sa.Column("link", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ledger_by_subject", "ledger", ["subject"])
    _partial_index(
        "ledger_in_order", "ledger", ["account", "sequence"], "sequence IS NOT NULL", unique=True
    )
    _partial_index("ledger_unsealed", "ledger", ["id"], "sequence IS NULL")
    op.create_table(
        "notices",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("actions", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("lease_id", sa.Text(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("traceparent", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "pauses",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "tool"),
    )
    op.create_table(
        "record_readers",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("account", "key", "reader"),
    )
    op.create_table(
        "records",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.Column("erased_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("account", "key"),
    )
    op.create_index("records_by_account", "records", ["account", "stored_at"])
    _partial_index("records_by_age", "records", ["stored_at"], "erased_at IS NULL")
    op.create_table(
        "revocations",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "user_id"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("sign_ins_by_age", "sign_ins", ["expires_at"])
    op.create_table(
        "deployment",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "source_messages",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("account", "key"),
    )
    op.create_table(
        "event_ranges",
        sa.Column("id", _SERIAL, sa.Identity(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "steps",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("traceparent", sa.Text(), nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("outage_since", sa.Double(), nullable=True),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("steps_by_stage", "steps", ["stage", "due_at"])
    op.create_index("steps_by_subject", "steps", ["subject"])
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("requester", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=True),
        sa.Column("home", sa.Text(), nullable=False),
        sa.Column("last_document", sa.BigInteger(), nullable=False),
        sa.Column("instruction", sa.Text(), nullable=False),
        sa.Column("frozen_grant", sa.Text(), nullable=False),
        sa.Column("exposure", sa.Text(), nullable=False),
        sa.Column("briefing", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("findings", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("notices", sa.Text(), nullable=False),
        sa.Column("models", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("traceparent", sa.Text(), nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("recalled_at", sa.Double(), nullable=True),
        sa.Column("erased_at", sa.Double(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("tasks_by_account", "tasks", ["account", "id"])
    _partial_index("tasks_by_age", "tasks", ["created_at"], "erased_at IS NULL")
    op.create_index("tasks_by_home", "tasks", ["account", "home"])
    op.create_index("tasks_by_requester", "tasks", ["account", "requester", "id"])
    op.create_index("tasks_by_trace", "tasks", ["trace_id"])
    op.create_table(
        "actions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("lookup", sa.Boolean(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("replaces", sa.Text(), nullable=True),
        sa.Column("replaced_by", sa.Text(), nullable=True),
        sa.Column("editors", sa.Text(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("marks", sa.Text(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("approvers", sa.Text(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=True),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("total", sa.Text(), nullable=False),
        sa.Column("unreviewed", sa.Boolean(), nullable=False),
        sa.Column("reserved_at", sa.Double(), nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("status_checks", sa.Integer(), nullable=False),
        sa.Column("lease_id", sa.Text(), nullable=True),
        sa.Column("leased_at", sa.Double(), nullable=True),
        sa.Column("doubted_at", sa.Double(), nullable=True),
        sa.Column("quiet_at", sa.Double(), nullable=True),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("result_id", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("reviewed_at", sa.Double(), nullable=True),
        sa.Column("notice_due_at", sa.Double(), nullable=True),
        sa.Column("noticed", sa.Text(), nullable=True),
        sa.Column("requester", sa.Text(), nullable=True),
        sa.Column("circle", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("actions_by_account", "actions", ["account", "id"])
    _partial_index(
        "actions_by_message_id", "actions", ["account", "message_id"], "message_id IS NOT NULL"
    )
    _partial_index(
        "actions_by_reference", "actions", ["account", "reference"], "reference IS NOT NULL"
    )
    _partial_index("actions_by_result", "actions", ["result_id"], "result_id IS NOT NULL")
    op.create_index("actions_by_task", "actions", ["task_id"])
    _partial_index("actions_due", "actions", ["due_at"], "due_at IS NOT NULL")
    _partial_index("actions_in_review", "actions", ["account", "id"], "state = 'in_review'")
    _partial_index(
        "actions_in_review_by_circle", "actions", ["account", "circle", "id"], "state = 'in_review'"
    )
    _partial_index(
        "actions_in_review_of", "actions", ["account", "requester", "id"], "state = 'in_review'"
    )
    _partial_index(
        "actions_in_review_by_tool", "actions", ["account", "tool", "id"], "state = 'in_review'"
    )
    _partial_index(
        "actions_in_review_by_record", "actions", ["account", "record", "id"], "state = 'in_review'"
    )
    _partial_index(
        "actions_pending", "actions", ["account", "record"], "state IN ('in_review', 'authorized')"
    )
    _partial_index(
        "actions_reserved_by_record", "actions", ["account", "record"], "reserved_at IS NOT NULL"
    )
    _partial_index(
        "actions_reserved_by_time",
        "actions",
        ["account", "tool", "reserved_at"],
        "reserved_at IS NOT NULL",
    )
    _partial_index("actions_to_notice", "actions", ["notice_due_at"], "notice_due_at IS NOT NULL")
    _partial_index("actions_unknown", "actions", ["account", "id"], "state = 'unknown'")
    op.create_table(
        "exposures",
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("document_id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"]),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"]),
        sa.PrimaryKeyConstraint("task_id", "document_id"),
    )
    op.create_index("exposures_by_document", "exposures", ["document_id", "task_id"])
    op.create_table(
        "files",
        sa.Column("document_id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"]),
        sa.PrimaryKeyConstraint("document_id"),
    )
    op.create_table(
        "passages",
        sa.Column("id", _SERIAL, sa.Identity(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("document_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.Column("hidden", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("passages_by_document", "passages", ["document_id", "position"], unique=True)
    op.create_table(
        "leases",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("action_id", sa.Text(), nullable=False),
        sa.Column("status_check", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["action_id"], ["actions.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
