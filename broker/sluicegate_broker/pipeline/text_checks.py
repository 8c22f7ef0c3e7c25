"""Picks what a child is told about a task, so that it can filter and mark the task's draft."""

from collections.abc import Iterator, Sequence

from ..broker import Broker
from ..config.checked import Config
from ..core.grant import Grant
from ..text.answers import Answers
from ..text.jobs import Filter, FindLeaks, MakeMarks
from ..text.mark import Statement
from ..text.vouching import vouchers_in
from .briefing import Shown


def _senders(config: Config, grant: Grant) -> list[str]:
    specs = (
        each.spec for each in config.connectors.values() if each.spec.serves(grant.session.account)
    )
    return [address for spec in specs for address in spec.sender_addresses]


def _statements(config: Config, shown: Shown) -> Iterator[Statement]:
    grant, exposure = shown.grant, shown.exposure
    documents = {document.id: document for document in exposure.documents}
    numbered = [*enumerate(exposure.facts, 1), *((None, each) for each in shown.passages)]
    for number, excerpt in numbered:
        document = documents[excerpt.document_id]
        yield Statement(
            text=excerpt.text,
            trusted=document.labels.origin == "approved",
            document_id=document.id,
            name=document.name,
            location=excerpt.location,
            quotable=not document.labels.never_reproduce,
            cited_as=number,
        )
    for each in grant.fields:
        text, trusted = each.label + each.value, each.origin == "approved"
        yield Statement(
            text=text, trusted=trusted, document_id=None, name="the record", location=each.name
        )
    if grant.customer:
        yield Statement(text=grant.customer, trusted=True, document_id=None, name="the record")
    if record := grant.record:
        text = f"{record.kind.replace('_', ' ')} {record.id}"
        yield Statement(text=text, trusted=True, document_id=None, name="the record")
    for sender in _senders(config, grant):
        yield Statement(text=sender, trusted=True, document_id=None, name="the configuration")
    yield Statement(text=shown.instruction, trusted=False, document_id=None, name="the instruction")


def answers_about(
    broker: Broker, shown: Shown, edited: Sequence[str] = (), by_model: Sequence[str] = ()
) -> Answers:
    """`edited` are the texts of an edit, and `by_model` is all that the model wrote before it."""
    config, grant, exposure, briefing = broker.config, shown.grant, shown.exposure, shown.briefing
    regions, senders = config.privacy.phone_regions, _senders(config, grant)
    vouchers = vouchers_in(grant, exposure, shown.passages, shown.instruction, senders)
    closed = {each.id for each in exposure.documents if each.labels.never_reproduce}
    protected = [each for each in (*shown.passages, *exposure.facts) if each.document_id in closed]
    quotable = vouchers.approved_passages if protected else ()
    return Answers(
        broker.text,
        grant.session.account,
        FindLeaks((), regions, briefing.canary, briefing.document_canaries, protected, quotable),
        Filter((), (), config.links, vouchers, edited, by_model),
        MakeMarks((), regions, list(_statements(config, shown))),
    )
