"""What the list of records is searched and ordered by, and the names of the library's articles."""

import json
import re
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "12"
down_revision = "11"

_API_RIGHTS = {
    "documents": "SELECT, INSERT,"
    " UPDATE (retired_at, licence, permitted_use, delete_by, customer, dealt_with_at, external_id)",
    "FUNCTION documents_with_words(tsquery)": "EXECUTE",
}

# A document that only some of a record's readers may read must not show in the list's order.
_FOR_ALL = "{0}.audience IN ('public', 'record', 'staff') AND {0}.home LIKE 'record:%'"
_ITS_RECORD = (
    "account = NEW.account AND key = NEW.record AND erased_at IS NULL"
    " AND active_at < NEW.created_at"
)
# A fetched mail is stored first, and moved to its record later.
_SQLITE = [
    f"""CREATE TRIGGER {name} AFTER {event} ON documents WHEN {_FOR_ALL.format("NEW")}
    BEGIN UPDATE records SET active_at = NEW.created_at WHERE {_ITS_RECORD}; END"""  # noqa: S608
    for name, event in (("document_added", "INSERT"), ("document_moved", "UPDATE OF home"))
]
_POSTGRESQL = (
    # A sent mail is filed under its action's lock, for which a push may wait with the record's.
    f"""CREATE FUNCTION note_activity() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.uploader IS NULL AND NEW.mail_kind IS NULL THEN
            PERFORM FROM records WHERE {_ITS_RECORD} FOR NO KEY UPDATE SKIP LOCKED;
            IF NOT FOUND THEN RETURN NULL; END IF;
        END IF;
        UPDATE records SET active_at = NEW.created_at WHERE {_ITS_RECORD};
        RETURN NULL;
    END $$""",  # noqa: S608
    f"""CREATE TRIGGER document_added AFTER INSERT OR UPDATE OF home ON documents FOR EACH ROW
        WHEN ({_FOR_ALL.format("NEW")}) EXECUTE FUNCTION note_activity()""",
    # Under row-level security PostgreSQL will not use a full-text index. So this runs as the
    # tables' owner, and keeps to the session's account itself. It also asks who is calling, since
    # a dump that is loaded without its rights leaves every function open to all.
    """CREATE FUNCTION documents_with_words(wanted tsquery) RETURNS SETOF text
        LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
        SELECT document_id FROM passages WHERE words @@ wanted AND hidden IS NULL
        AND boilerplate IS NOT TRUE AND account = current_setting('sluicegate.account', true)
        AND (SELECT pg_has_role(session_user, current_database() || '_api', 'MEMBER')) $$""",
    "REVOKE ALL ON FUNCTION documents_with_words(tsquery) FROM PUBLIC",
)
_RECORDS = sa.text(
    "SELECT account, key, record, stored_at, (SELECT max(created_at) FROM documents d"  # noqa: S608
    f" WHERE d.account = r.account AND d.home = 'record:' || r.key AND {_FOR_ALL.format('d')})"
    " AS added_at FROM records r WHERE erased_at IS NULL AND (account, key) > (:account, :key)"
    " ORDER BY account, key LIMIT 1000"
)
_INDEX_RECORD = sa.text(
    "UPDATE records SET search_text = :text, active_at = :at"
    " WHERE account = :account AND key = :key"
)
_ARTICLES = sa.text("SELECT id, name FROM documents WHERE home = 'library' AND erased_at IS NULL")
_NAME_ARTICLE = sa.text("UPDATE documents SET article_name = :name WHERE id = :id")


def _search_text(row: sa.Row[tuple[str, str, str, float, float | None]]) -> str:
    try:
        values = [str(each) for each in json.loads(row.record)["fields"].values()]
    except (ValueError, LookupError, TypeError, AttributeError):
        # A damaged row must not stop the upgrade. The broker reports it when it is used.
        values = []
    text = " ".join([row.key.partition("/")[2], *values])
    text = unicodedata.normalize("NFKD", text).casefold()
    words = re.findall(r"[^\W_]+", re.sub(r"[\u0300-\u036f]", "", text))
    return f" {' '.join(words)} "


def upgrade() -> None:
    op.add_column(
        "records", sa.Column("active_at", sa.Double(), nullable=False, server_default=sa.text("0"))
    )
    op.add_column("records", sa.Column("search_text", sa.Text()))
    op.add_column("documents", sa.Column("article_name", sa.Text()))

    connection, after = op.get_bind(), {"account": "", "key": ""}
    while rows := connection.execute(_RECORDS, after).all():
        indexed = [
            {"account": r.account, "key": r.key, "text": _search_text(r)}
            | {"at": max(r.stored_at, r.added_at or 0)}
            for r in rows
        ]
        connection.execute(_INDEX_RECORD, indexed)
        after = {"account": rows[-1].account, "key": rows[-1].key}
    if articles := connection.execute(_ARTICLES).all():
        folded = ((a.id, unicodedata.normalize("NFC", str(a.name).casefold())) for a in articles)
        connection.execute(_NAME_ARTICLE, [{"id": id_, "name": name} for id_, name in folded])

    op.drop_index("records_by_account", "records")
    op.create_index("records_by_activity", "records", ["account", "active_at", "key"])
    only = sa.text("article_name IS NOT NULL AND retired_at IS NULL")
    op.create_index(
        "documents_by_article_name",
        "documents",
        ["account", "article_name"],
        postgresql_where=only,
        sqlite_where=only,
    )

    postgres = connection.dialect.name == "postgresql"
    for statement in _POSTGRESQL if postgres else _SQLITE:
        connection.execute(sa.text(statement))
    if not postgres:
        return
    run = connection.exec_driver_sql
    role = run("SELECT quote_ident(current_database() || '_api')").scalar_one()
    # A restored database may lack the role. It then gets all its rights after the migrations.
    if run("SELECT to_regrole(quote_ident(current_database() || '_api'))").scalar():
        for what, rights in _API_RIGHTS.items():
            run(f"GRANT {rights} ON {what} TO {role}")
