"""All that sluicegate.toml can hold."""

from sluicegate_contracts._fields import Name

from ..connectors import AnyConnectorSpec
from ..core.base import Value
from ..core.records import RecordKind
from ..text.links import LinkRules
from .console import Console
from .delivery import Delivery
from .events import Events
from .limits import Limits
from .mailboxes import Mailbox
from .notices import Target
from .privacy import Privacy
from .retention import Retention
from .search import SearchSettings
from .sources import Source
from .usage import UsageSettings


class MainFile(Value):
    operator_accounts: frozenset[str] = frozenset()
    records: dict[Name, RecordKind] = {}
    connectors: dict[Name, AnyConnectorSpec] = {}
    limits: Limits = Limits()
    delivery: Delivery = Delivery()
    links: LinkRules = LinkRules()
    search: SearchSettings = SearchSettings()
    privacy: Privacy = Privacy()
    retention: Retention = Retention()
    console: Console = Console()
    notices: dict[Name, Target] = {}
    sources: dict[Name, Source] = {}
    mailboxes: dict[Name, Mailbox] = {}
    events: Events = Events()
    usage: UsageSettings = UsageSettings()

    @property
    def event_accounts(self) -> frozenset[str]:
        """Only an event tells a source's senders that a message was refused."""
        return self.events.accounts | {each.account for each in self.sources.values()}
