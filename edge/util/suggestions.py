"""Putting a refused setting into words, with the nearest valid name or value."""

import re
from difflib import get_close_matches
from typing import Any

from msgspec import inspect


def explained(error: Exception, schema: type) -> str:
    words = str(error).replace("`$.", "`")
    where = found[1].split(".") if (found := re.search(r" - at `([\w.]+)`$", words)) else []
    sections = _fields(inspect.type_info(schema))
    if unknown := re.search(r"unknown field `(.*?)`", words):
        names = [f"{section}.{name}" for section, kind in sections.items() for name in _fields(kind)]
        # A right name in the wrong section is the likeliest mistake.
        meant = [name for name in names if name.endswith(f".{unknown[1]}")]
        meant = meant or get_close_matches(".".join([*where, unknown[1]]), [*names, *sections], 1, 0)
        return f"{words}. The nearest valid name is `{meant[0]}`"
    if (invalid := re.search(r"Invalid enum value (.*) - at", words)) and len(where) == 2:
        kind = _fields(sections[where[0]])[where[1]]
        alternatives = getattr(kind, "types", [kind])
        values = [repr(value) for each in alternatives for value in getattr(each, "values", ())]
        nearest = get_close_matches(invalid[1].lower(), values, 1, 0)[0]
        return f"{words}. The nearest valid value is {nearest}, of {', '.join(values)}"
    return words


def _fields(struct: Any) -> dict[str, Any]:
    return {field.name: field.type for field in struct.fields}
