"""What is stored of the text work on a draft, for people to read."""

from pydantic import TypeAdapter

from ..core.base import Value
from ..core.outlet import Removal, Withheld
from .mark import Mark

Marks = dict[str, tuple[Mark, ...]]
# An action's marks, by text argument.
MARKS = TypeAdapter(Marks)


class Findings(Value):
    """About a task's text."""

    marks: tuple[Mark, ...] = ()
    removed: tuple[Removal, ...] = ()
    withheld: tuple[Withheld, ...] = ()
