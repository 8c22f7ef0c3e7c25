"""JSON Schemas of the real models, as a published file's `components`."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import CoreModeRef, CoreRef, DefsRef, JsonSchemaMode, JsonSchemaValue
from pydantic.json_schema import models_json_schema as generate
from pydantic_core import core_schema

from sluicegate_contracts._schemas import _Base64Lengths

Json = dict[str, Any]
Use = tuple[type[BaseModel], JsonSchemaMode]
# Where a class's own name would be taken twice, or says too little outside its module.
_NAMES = {
    "app.erasures.Request": "ErasureRequest",
    "app.erasures.Confirmation": "ErasureConfirmation",
    "app.erasures.Item": "ErasureItem",
    "app.erasures.Preview": "ErasurePreview",
    "app.ledger.KeyView": "LedgerKey",
    "app.views.CitableFact": "Source",
    "ledger.chain.Entry": "LedgerEntry",
    "text.mark.Place": "MarkSource",
}


def ref(kind: str, name: str) -> Json:
    return {"$ref": f"#/components/{kind}/{name}"}


def object_of(properties: Mapping[str, Any], required: Iterable[str] = ()) -> Json:
    return {"type": "object", "properties": dict(properties), "required": list(required)}


class Published(_Base64Lengths):
    """In `serialization` mode a schema is open: a later release may add fields and values."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def field_is_required(self, field: Any, total: bool) -> bool:
        if self.mode == "serialization":
            return field.get("serialization_exclude_if") is None
        return super().field_is_required(field, total)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if self.mode == "serialization":
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        del result["title"]
        if self.mode == "serialization":
            result.pop("additionalProperties", None)
        return result

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        result = super().literal_schema(schema)
        if self.mode == "serialization" and "enum" in result:
            # A generated client would fail on a value that an `enum` does not list.
            result["x-extensible-enum"] = result.pop("enum")
        return result

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        # OpenAPI and AsyncAPI disagree on `discriminator`, and each alternative has its tag anyway.
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        result = super().dict_schema(schema)
        # As Pydantic writes it, a key that does not match the pattern would be allowed.
        for pattern, values in result.pop("patternProperties", {}).items():
            result["additionalProperties"] = values
            result.setdefault("propertyNames", {})["pattern"] = pattern
        return result


class _Named(Published):
    """Short names, which generated clients take for their classes."""

    @cached_property
    def _named(self) -> dict[str, CoreRef]:
        return {}

    def get_defs_ref(self, core_mode_ref: CoreModeRef) -> DefsRef:
        outer, _, item = core_mode_ref[0].partition("[")
        name = _name(item) + _name(outer) if item else _name(outer)
        if self._named.setdefault(name, core_mode_ref[0]) != core_mode_ref[0]:
            raise ValueError(f"Two models are called {name}. Name one in {__file__}.")
        return super().get_defs_ref((CoreRef(name), core_mode_ref[1]))


def _name(core_ref: str) -> str:
    path = core_ref.partition(":")[0].removeprefix("sluicegate_broker.")
    return _NAMES.get(path) or path.rpartition(".")[2].lstrip("_").removesuffix("View")


def components(uses: Iterable[Use]) -> tuple[dict[Any, Json], Json]:
    """A reference to the schema of each use, and the schemas by name."""
    refs, whole = generate(
        list(dict.fromkeys(uses)),
        ref_template="#/components/schemas/{model}",
        schema_generator=_Named,
    )
    return refs, whole["$defs"]
