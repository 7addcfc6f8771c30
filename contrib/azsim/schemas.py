"""Checks JSON against the schemas of OpenAPI 2 files, more strictly than JSON Schema would.

Azure's files leave objects open, so a misspelt property would pass a standard validator.
"""

import functools
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from .messages import Json

TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,), "array": (list,), "string": (str,), "boolean": (bool,),
    "integer": (int,), "number": (int, float),
}
DATE_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
INTEGER_BOUNDS = {"int32": 2**31, "int64": 2**63}


@functools.cache
def load(file: Path) -> Json:
    document: Json = json.loads(file.read_text(encoding="utf-8-sig"))
    return document


@dataclass(frozen=True)
class Node:
    """An object in an OpenAPI file, with the file that its references start from."""

    value: Json
    file: Path

    def child(self, value: Json) -> "Node":
        """An object within this one, with references followed."""
        if "$ref" not in value:
            return Node(value, self.file)
        name, _, pointer = value["$ref"].partition("#")
        file = (self.file.parent / name).resolve() if name else self.file
        target = load(file)
        for key in pointer.strip("/").split("/"):
            target = target[key]
        # Azure puts readOnly beside a reference.
        beside = {key: item for key, item in value.items() if key != "$ref"}
        return Node({}, file).child(target | beside)

    def ancestry(self) -> Iterator["Node"]:
        for parent in self.value.get("allOf", []):
            yield from self.child(parent).ancestry()
        yield self


def _check_object(schema: Node, value: Json, where: str, request: bool) -> Iterator[str]:
    parts = list(schema.ancestry())
    known = {name: (part, item) for part in parts
             for name, item in part.value.get("properties", {}).items()}
    others = [part.child(part.value["additionalProperties"]) for part in parts
              if "additionalProperties" in part.value]
    for name in (name for part in parts for name in part.value.get("required", [])):
        if name not in value:
            yield f"{where}.{name}: required, but missing"
    for name, item in value.items():
        inner = others[0] if others else None
        if name in known:
            inner = known[name][0].child(known[name][1])
        if inner is None:
            # An object with no properties at all is free-form.
            if known:
                yield f"{where}.{name}: unknown property"
        elif request and inner.value.get("readOnly"):
            yield f"{where}.{name}: read-only"
        else:
            yield from check(inner, item, f"{where}.{name}", request)


def _check_scalar(rules: Json, value: Any, where: str) -> Iterator[str]:
    bound = INTEGER_BOUNDS.get(rules.get("format", ""), math.inf)
    is_open = rules.get("x-ms-enum", {}).get("modelAsString")
    if "enum" in rules and not is_open and value not in rules["enum"]:
        yield f"{where}: {value!r} is not one of {rules['enum']}"
    if isinstance(value, str):
        if not re.search(rules.get("pattern", ""), value):
            yield f"{where}: {value!r} does not match {rules['pattern']}"
        if rules.get("format") == "date-time" and not DATE_TIME.fullmatch(value):
            yield f"{where}: {value!r} is not a date and time"
    elif not max(rules.get("minimum", -bound), -bound) <= value <= rules.get("maximum", bound - 1):
        yield f"{where}: {value} is out of range"


def check(schema: Node, value: Any, where: str, request: bool) -> Iterator[str]:
    """Yields each way in which the value breaks the schema."""
    rules = schema.value
    kind = rules.get("type", "object")
    if value is None and rules.get("x-nullable"):
        return
    if type(value) not in TYPES[kind]:
        yield f"{where}: {json.dumps(value)[:40]} is not of type {kind}"
    elif kind == "object":
        yield from _check_object(schema, value, where, request)
    elif kind == "array":
        for index, item in enumerate(value):
            yield from check(schema.child(rules["items"]), item, f"{where}[{index}]", request)
    else:
        yield from _check_scalar(rules, value, where)
