"""The one way out for text that a model wrote: restore, filter, and look for leaks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from ..core.outlet import Leak, Leaked, Released
from .jobs import MAX_REMOVALS, Filtered, Way
from .placeholders import PLACEHOLDER, Kept
from .restoring import Restored, restore

# Far over any honest draft. It bounds the filter's time.
_MAX_RESTORED_CHARS = 64_000


class Asked(Protocol):
    """What a child has said about a text."""

    def leaks(self, text: str) -> tuple[Leak, ...]: ...
    def filtered(self, text: str, way: Way) -> Filtered: ...
    def url(self, written: str) -> str | None: ...


@dataclass(frozen=True)
class TaskOutlet:
    """It runs in the broker, which alone turns placeholders back and judges who may read them."""

    kept: Mapping[str, Kept]
    asked: Asked

    def check(self, text: str) -> None:
        """Raises Leaked."""
        if leaks := self.asked.leaks(text):
            raise Leaked(leaks)

    def url(self, written: str) -> str | None:
        return self.asked.url(written)

    def plain(self, value: Any, reads: frozenset[str] | None = None) -> Any:
        """A JSON value that is no prose, restored so that it can be checked against its source."""
        if isinstance(value, list):
            return [self.plain(each, reads) for each in value]
        return restore(value, self.kept, reads).text if isinstance(value, str) else value

    def attempted(self, text: str) -> str:
        """What a model asked for in vain, to be shown and never sent. Raises Leaked.

        Its mail addresses stay whole, since they say where the model wanted something to go.
        """
        return self._release(text, None, Way(attempt=self.plain(text))).text

    def release(
        self, text: str, reads: frozenset[str] | None = None, in_mail: bool = False
    ) -> Released:
        """The text for these audiences, or else for whoever may open the task. Raises Leaked."""
        return self._release(text, reads, Way(reads and reads & {"record"}, in_mail))

    def _release(self, text: str, reads: frozenset[str] | None, way: Way) -> Released:
        self.check(text)
        # Filtered first with its placeholders, which fixes the links that there may be.
        masked = restore(text, self.kept, reads, "keep")
        settled = self.asked.filtered(masked.text, way)
        released = Released(settled.text, settled.removed, masked.withheld, from_instruction=False)
        if PLACEHOLDER.search(settled.text):
            again = partial(self.asked.filtered, way=replace(way, only_links=settled.links))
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
        for text, removed in ((masked.text, ()), (settled.text, settled.removed)):
            restored = restore(text, kept, reads)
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
