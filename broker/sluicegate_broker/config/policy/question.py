"""All that a request to the policy can hold, for one action on one tool. See core/policy.py."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from sluicegate_contracts._fields import Origin

from ...core.records import FieldSpec, RecordKind
from ...core.workflow import (
    Argument,
    Bound,
    Choice,
    Evidence,
    Tool,
    Workflow,
    is_free_text,
    is_list,
)

PolicyAction = Literal["approve", "run_unreviewed"]
ACTIONS: tuple[PolicyAction, ...] = get_args(PolicyAction)
Fields = Mapping[str, FieldSpec]

_STRING = {"type": "String"}
_DECIMAL = {"type": "Extension", "name": "decimal"}
_BOOLEAN = {"type": "Boolean"}
_NOT_STRINGS = {"money": _DECIMAL, "boolean": _BOOLEAN, "integer": {"type": "Long"}}


def _set_of(element: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Set", "element": element}


@dataclass(frozen=True)
class Attribute:
    cedar_type: dict[str, Any]
    required: bool = True
    # If it, or each of its elements, can only be one of these.
    values: tuple[str, ...] = ()
    # As the configuration declares it, for a field or an argument.
    type: str | None = None

    @property
    def is_string(self) -> bool:
        return self.cedar_type == _STRING


def fields_of(workflow: Workflow, records: Mapping[str, RecordKind]) -> Fields:
    return records[workflow.record].fields if workflow.record else {}


def possible_values(argument: Argument, fields: Fields) -> tuple[str, ...]:
    """Every value that an argument can have, or none if the configuration does not list them."""
    match argument:
        case Bound(value=name) if name.removeprefix("record.") in fields and "." in name:
            return fields[name.removeprefix("record.")].one_of
        case Choice():
            listed = [fields[name.removeprefix("record.")].one_of for name in argument.fields]
            return tuple(sorted(set(argument.values).union(*listed))) if all(listed) else ()
    return ()


def _typed(type_: str, required: bool, values: tuple[str, ...], many: bool = False) -> Attribute:
    one = _NOT_STRINGS.get(type_, _STRING)
    listed = values if one == _STRING else ()
    return Attribute(_set_of(one) if many else one, required, listed, type_)


class Question:
    """Attributes are known by their Cedar paths, such as `context.arguments.amount`."""

    def __init__(
        self, action: PolicyAction, workflow: str, name: str, tool: Tool, fields: Fields
    ) -> None:
        self.action, self.workflow, self.name, self.tool = action, workflow, name, tool
        self.attributes = {
            "principal.roles": Attribute(_set_of(_STRING)),
            "principal.groups": Attribute(_set_of(_STRING)),
            "context.account": Attribute(_STRING),
            "context.workflow": Attribute(_STRING),
            "context.tool": Attribute(_STRING),
            "context.own_request": Attribute(_BOOLEAN),
            "context.own_edit": Attribute(_BOOLEAN),
            "context.origins": Attribute(_set_of(_STRING), values=get_args(Origin)),
        }
        for key, field in fields.items():
            self.attributes[f"resource.{key}"] = _typed(field.type, field.required, field.one_of)
        # The arguments that the policy is not shown, each with its type.
        self.unseen = {
            key: argument.type
            for key, argument in tool.arguments.items()
            if is_free_text(argument) or argument.type == "rows"
        }
        for key, argument in tool.arguments.items():
            if key not in self.unseen:
                self.attributes[f"context.arguments.{key}"] = _typed(
                    argument.type,
                    isinstance(argument, Bound) or argument.required,
                    possible_values(argument, fields),
                    is_list(argument),
                )
        self.attributes["context.arguments"] = Attribute(self._record("context.arguments"))
        if tool.amount:
            self.attributes["context.total"] = Attribute(_DECIMAL)

    def is_money(self, path: str) -> bool:
        return path in self.attributes and self.attributes[path].cedar_type == _DECIMAL

    def subject(self, path: str) -> str:
        """An argument that must equal a record's field goes by the field's path."""
        owner, _, key = path.rpartition(".")
        match self.tool.arguments.get(key) if owner == "context.arguments" else None:
            case Bound(value=field):
                pass
            # With any other value it is held, whatever the policy says.
            case Evidence(equals=str(field), unreviewed=False, roles=roles) if (
                self.action == "run_unreviewed" and not (roles or self.tool.lookup)
            ):
                pass
            case _:
                return path
        on_record = field.replace("record.", "resource.", 1)
        return on_record if on_record in self.attributes else path

    def _record(self, owner: str) -> dict[str, Any]:
        attributes = {
            path.rpartition(".")[2]: each.cedar_type | {"required": each.required}
            for path, each in self.attributes.items()
            if path.rpartition(".")[0] == owner
        }
        return {"type": "Record", "attributes": attributes}

    def schema(self) -> dict[str, Any]:
        """In Cedar's JSON form."""
        entities = {
            "User": {"shape": self._record("principal")},
            "Record": {"shape": self._record("resource")},
        }
        applies_to = {
            "principalTypes": ["User"],
            "resourceTypes": ["Record"],
            "context": self._record("context"),
        }
        actions = {action: {"appliesTo": applies_to} for action in ACTIONS}
        return {"": {"entityTypes": entities, "actions": actions}}


def questions(
    workflows: Mapping[str, Workflow], records: Mapping[str, RecordKind]
) -> Iterator[Question]:
    """Each that the broker can ask. It asks both even of a tool that is always reviewed."""
    for flow_name, workflow in workflows.items():
        for name, tool in workflow.tools.items():
            for action in () if tool.lookup else ACTIONS:
                yield Question(action, flow_name, name, tool, fields_of(workflow, records))
