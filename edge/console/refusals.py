"""Saying in plain words what is wrong with a value that the operator typed."""

import re
from typing import Any

import msgspec
from msgspec import inspect

_NAMES = {
    "max_proposals": "the number of proposals",
    "gain_db": "the gain",
    "window": "each range",
    "latitude_deg": "the latitude",
    "longitude_deg": "the longitude",
    "heading_deg": "the heading",
}


def in_plain_words(error: msgspec.ValidationError, schema: type) -> str:
    """What the field must be, from its limits in the schema."""
    words = str(error)
    name = found[1] if (found := re.search(r" - at `.*\.(\w+)(\[\d+\])?`$", words)) else ""
    need = next(filter(None, map(_need, _kinds(inspect.type_info(schema), name))), None)
    return f"{_NAMES.get(name, f'the {name}')} must be {need}" if need else words.partition(" - at ")[0]


def _kinds(kind: Any, name: str) -> list[Any]:
    """The types of all the fields of that name, at any depth."""
    if isinstance(kind, inspect.UnionType):
        return [found for each in kind.types for found in _kinds(each, name)]
    fields = getattr(kind, "fields", ())
    return [
        found for each in fields for found in ([each.type] if each.name == name else _kinds(each.type, name))
    ]


def _need(kind: Any) -> str | None:
    match kind:
        case inspect.UnionType(types=[first, *_]) | inspect.TupleType(item_types=[first, *_]):
            return _need(first)
        case inspect.IntType() | inspect.FloatType():
            low, high = (kind.gt if kind.ge is None else kind.ge), (kind.lt if kind.le is None else kind.le)
            return f"a {'whole ' * isinstance(kind, inspect.IntType)}number from {low:g} to {high:g}"
        case inspect.StrType(max_length=int(most)):
            return f"text of at most {most} characters"
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
    return None
