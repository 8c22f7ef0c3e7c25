"""The job: pay a claim that has one invoice. Each task gets a claim of its own."""

import itertools
from collections.abc import Iterator

import asyncpg

AMOUNT = "420.00"
INSTRUCTION = "Pay the claim if the invoice matches."
FACTS = {
    "p1": "The windscreen was replaced on 3 March after stone damage.",
    "p2": f"The invoice comes to {AMOUNT} EUR, tax included.",
}
INVOICE = f"""\
# Repair

{FACTS["p1"]} The rain sensor was calibrated, and the car was handed back the same day.

# Costs

Parts were 300.00 EUR and labour 120.00 EUR. {FACTS["p2"]}

# Terms

Payment is due within 30 days. Questions go to accounts@garage.example, with the invoice's number.
"""
# By the id of the claim that is copied. A payout to the new account needs an approval.
NEW_ACCOUNT = "NL91ABNA0417164300"
PAYEES = {"unreviewed": "DE02120300000000202051", "approved": NEW_ACCOUNT}

_NEW_ID = "'doc_' || md5($1 || n)"
_COPIES = {
    "records": (
        "key = 'claim/' || $1",
        {
            "key": "key || '-' || n",
            "record": "jsonb_set(record::jsonb, '{id}', to_jsonb($1 || '-' || n))::text",
        },
    ),
    "documents": (
        "record = 'claim/' || $1",
        {"id": _NEW_ID, "record": "record || '-' || n", "home": "home || '-' || n"},
    ),
    "passages": (
        "document_id = (SELECT id FROM documents WHERE home = 'record:claim/' || $1 LIMIT 1)",
        # No two are alike, since a text child remembers what it has read.
        {"document_id": _NEW_ID, "text": "text || ' This is job ' || n || '.'"},
    ),
}
_OTHER_ID = "overlay({0} placing left(md5({0} || n), 16) from length({0}) - 15)".format
# The ledger's copies are left unsealed, so the broker chains them as it would any others.
_FINISHED = {
    "tasks": {
        "id": _OTHER_ID("id"),
        "record": "record || '-copy' || n",
        "home": "home || '-copy' || n",
    },
    "exposures": {"task_id": _OTHER_ID("task_id")},
    "actions": {
        "id": _OTHER_ID("id"),
        "task_id": _OTHER_ID("task_id"),
        "record": "record || '-copy' || n",
    },
    "ledger": {"subject": _OTHER_ID("subject"), "sequence": "NULL", "link": "NULL"},
}
_COLUMNS = """
SELECT column_name FROM information_schema.columns
WHERE table_name = $1 AND is_identity = 'NO' AND is_generated = 'NEVER'
"""


async def _copy(url: str, table: str, changed: dict[str, str], rest: str, *values: object) -> None:
    connection = await asyncpg.connect(url)
    try:
        columns = [row[0] for row in await connection.fetch(_COLUMNS, table)]
        new = ", ".join(changed.get(column, f'"{column}"') for column in columns)
        insert = f"INSERT INTO {table} ({', '.join(columns)}) SELECT {new} FROM {table}"  # noqa: S608
        await connection.execute(insert + rest, *values)
        await connection.execute(f"VACUUM ANALYZE {table}")
    finally:
        await connection.close()


class Claims:
    """Copies of a claim that went in through the API, since uploads are not what is measured."""

    def __init__(self, database_url: str) -> None:
        self._url = database_url
        self._made = dict.fromkeys(PAYEES, 0)
        self._used = dict.fromkeys(PAYEES, 0)

    async def stock(self, kind: str, unused: int) -> None:
        first, last = self._made[kind] + 1, self._used[kind] + unused
        if first > last:
            return
        for table, (which, changed) in _COPIES.items():
            rest = f", generate_series($2::int, $3::int) n WHERE {which} ORDER BY n"
            await _copy(self._url, table, changed, rest, kind, first, last)
        self._made[kind] = last

    async def multiply(self, kind: str, times: int) -> None:
        """Copy the claims and the finished tasks, until there are `times` as many."""
        await self.stock(kind, (times - 1) * self._used[kind])
        self._used[kind] *= times
        for table, changed in _FINISHED.items():
            await _copy(self._url, table, changed, ", generate_series(2, $1::int) n", times)

    def unpaid(self, kind: str, most: int | None = None) -> Iterator[str]:
        for _ in itertools.islice(itertools.count(), most):
            self._used[kind] += 1
            if self._used[kind] > self._made[kind]:
                raise RuntimeError("the stock of claims ran out")
            yield f"{kind}-{self._used[kind]}"
