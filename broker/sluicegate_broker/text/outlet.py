"""The one way out for text that a model wrote: restore, filter, and look for leaks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from .bare_addresses import refanged
from .canaries import Leak, Tripwires
from .filter import MAX_REMOVALS, Filtered, Removal, filter_text
from .links import LinkRules, urls_in
from .placeholders import PLACEHOLDER, Kept
from .restoring import Restored, Withheld, restore
from .vouching import Vouched, addresses_held

# Far over any honest draft. It bounds the filter's time.
_MAX_RESTORED_CHARS = 64_000


class Leaked(Exception):
    """Nothing of the text may be shown or sent."""

    def __init__(self, leaks: tuple[Leak, ...]) -> None:
        super().__init__(leaks[0].kind)
        self.leaks = leaks


@dataclass(frozen=True)
class Released:
    text: str
    removed: tuple[Removal, ...]
    withheld: tuple[Withheld, ...]
    from_instruction: bool


@dataclass(frozen=True)
class Outlet:
    """What one task's output is held against."""

    kept: Mapping[str, Kept]
    tripwires: Tripwires
    rules: LinkRules
    # The URLs that stand in the approved passages of the exposure.
    approved_urls: frozenset[str]
    vouched: Vouched = field(default_factory=Vouched)

    def for_edit(self, edited: Iterable[str], by_model: Iterable[str]) -> Self:
        """Also lets out each link and mail address on an allowed host that an editor typed.

        That is each one in the `edited` texts that the model did not write. `by_model` is all that
        it wrote before any edit, with what the filter took out: an editor could paste that back.
        """
        typed, models = list(edited), [*map(refanged, by_model)]
        hosts = self.rules.hosts
        known = {url.partition("://")[2] for text in models for url in urls_in(text)}
        urls = {
            url
            for text in typed
            for url in urls_in(text)
            if url.split("/")[2] in hosts and url.partition("://")[2] not in known
        }
        mailboxes = {
            key
            for key in addresses_held(typed) - addresses_held(models)
            if "@" in key and self.rules.is_own_name(key.partition("@")[2])
        }
        vouched = replace(self.vouched, trusted=self.vouched.trusted | mailboxes)
        return replace(self, approved_urls=self.approved_urls | urls, vouched=vouched)

    def check(self, text: str) -> None:
        """Raises Leaked."""
        if leaks := self.tripwires.leaks(text):
            raise Leaked(leaks)

    def plain(self, value: Any, reads: frozenset[str] | None = None) -> Any:
        """A JSON value that is no prose, restored so that it can be checked against its source."""
        if isinstance(value, list):
            return [self.plain(each, reads) for each in value]
        return restore(value, self.kept, reads).text if isinstance(value, str) else value

    def attempted(self, text: str) -> str:
        """What a model asked for in vain, to be shown and never sent. Raises Leaked.

        Its mail addresses stay whole, since they say where the model wanted something to go.
        """
        named = {key for key in addresses_held([self.plain(text)]) if "@" in key}
        vouched = replace(self.vouched, trusted=self.vouched.trusted | named)
        return replace(self, vouched=vouched).release(text).text

    def release(
        self, text: str, reads: frozenset[str] | None = None, in_mail: bool = False
    ) -> Released:
        """The text for these audiences, or else for whoever may open the task. Raises Leaked."""
        self.check(text)
        filtered = partial(filter_text, vouched=self.vouched.for_readers(reads), plain=in_mail)
        # Filtered first with its placeholders, which fixes the links that there may be.
        masked = restore(text, self.kept, reads, "keep")
        settled = filtered(masked.text, self.rules, self.approved_urls)
        released = Released(settled.text, settled.removed, masked.withheld, from_instruction=False)
        if PLACEHOLDER.search(settled.text):
            exact = self.rules.model_copy(update={"patterns": ()})
            again = partial(filtered, rules=exact, approved=settled.links)
            released = self._restored(masked, settled, reads, again)
        # Again, since taking out markup can join the parts of a canary.
        self.check("\n".join([released.text, *(each.target for each in released.removed)]))
        return released

    def _restored(
        self,
        masked: Restored,
        settled: Filtered,
        reads: frozenset[str] | None,
        again: Callable[[str], Filtered],
    ) -> Released:
        """Values go out only in a text that the filter then leaves alone.

        An edit after restoring could join one to a host. Nor may restoring make or change a link,
        even one that a pattern allows. So an address that nobody vouches for is defused first.
        """
        used = {f"{m['kind']}_{m['tag']}".upper() for m in PLACEHOLDER.finditer(settled.text)}
        values = {name: again(each.value) for name, each in self.kept.items() if name in used}
        kept = dict(self.kept) | {
            name: self.kept[name].model_copy(update={"value": value.text})
            for name, value in values.items()
        }
        # As written first, since the filter can take the brackets of a placeholder for markup.
        for source, removed in ((masked.text, ()), (settled.text, settled.removed)):
            restored = restore(source, kept, reads)
            if len(restored.text) > _MAX_RESTORED_CHARS:
                break
            if again(restored.text).text == restored.text:
                defused = (r for v in values.values() for r in v.removed if v.text in restored.text)
                listed = tuple(dict.fromkeys([*removed, *defused]))[:MAX_REMOVALS]
                withheld = tuple(dict.fromkeys(masked.withheld + restored.withheld))
                return Released(restored.text, listed, withheld, restored.from_instruction)
        bare = restore(settled.text, self.kept, reads, "withhold")
        filtered = again(bare.text)
        withheld = tuple(dict.fromkeys(masked.withheld + bare.withheld))
        return Released(filtered.text, settled.removed + filtered.removed, withheld, False)
