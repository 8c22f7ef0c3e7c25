"""Dead letters on a real Kafka, with the broker and a worker under their own principals."""

from sluicegate._embedded.workspace import Workspace
from sluicegate_broker import wiring
from sluicegate_broker.config import folder
from sluicegate_broker.connectors import Sinks
from sluicegate_broker.store import tables
from sluicegate_contracts import DeadLetter, ParseRequest, SmtpServer
from sluicegate_contracts._topics import topic_for
from sluicegate_contracts._wire import Frame, KeyRing
from sluicegate_infra.bus import Bus
from tests.contracts import samples
from tests.infra.ends import Inbox, transport_of
from tests.support.api import Api
from tests.support.operators import name_operators
from tests.support.waiting import eventually

REQUESTS = topic_for("parser", ParseRequest)
LETTERS = topic_for("parser", DeadLetter)
OLD, NEW = samples.KEYS["parser"].keys, {"k2": b"n" * 32}
# Nothing connects to it.
NO_SERVER = Sinks(SmtpServer(host="127.0.0.1", port=1, tls="none"), "http://127.0.0.1:1")


async def test_a_request_refused_during_a_key_rotation_is_driven_again(kafka, tmp_path):
    workspace, inbox = Workspace(tmp_path / "site"), Inbox()
    workspace.create()
    name_operators(tmp_path / "site", "acme")
    # The broker signs with the new key before the parser has it.
    broker_keys = samples.KEYS | {"parser": KeyRing(NEW | OLD)}
    parser_keys = {"parser": KeyRing(OLD)}
    await kafka.clear()
    with wiring.listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        root = Api(url, workspace.issuer().token("acme", "root", ("admin", "agent"), ()))
        async with (
            transport_of(kafka, "broker") as brokers_end,
            transport_of(kafka, "parser") as parsers_end,
            (parser := Bus(parsers_end, parser_keys)).subscribe(REQUESTS, inbox),
            wiring.serve(
                Bus(brokers_end, broker_keys),
                folder.load(tmp_path / "site", NO_SERVER),
                tmp_path / "test.db",
                workspace.ledger_key(),
                workspace.issuer().authenticator(),
                listener,
            ) as broker,
        ):

            async def listed():
                return (await root.ok("GET", "/v1/dead-letters"))["items"]

            document = await root.upload(wait=0)
            (letter,) = await eventually(listed)
            (refused,) = await kafka.read_all(REQUESTS.name)
            place = (letter["topic"], letter["partition"], letter["offset"], letter["cause"])
            assert place == (refused.topic, refused.partition, refused.offset, "unknown_key")

            # Neither a repeat nor a bad record adds a letter, here or on the topic.
            (record,) = await kafka.read_all(LETTERS.name)
            await parsers_end.send([record, Frame(LETTERS.name, None, (), b"junk")])
            await kafka.drained()
            assert (await listed(), len(await kafka.read_all(LETTERS.name))) == ([letter], 3)

            parser_keys["parser"] = KeyRing(OLD | NEW)
            driven = await root.ok("POST", f"/v1/dead-letters/{letter['id']}/redrive")
            assert driven["result"] == "resent"
            await inbox.holds(1)
            assert inbox[0].frame.key != refused.key
            await parser.publish("parser", [(samples.parse_result(inbox[0].message.step_id), None)])

            async def stored():
                async with broker.store.transaction() as unit:
                    return await unit.rows(tables.passages.select())

            (passage,) = await eventually(stored)
            assert (passage.document_id, passage.text) == (document["id"], "Refunds take 5 days.")
    await kafka.clear()
