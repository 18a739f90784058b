"""Describes a tool from its type hints and its Google-style docstring, with the result that transformers gives."""

from __future__ import annotations

import enum
import inspect
import json
import re
import types
import typing
from collections.abc import Callable
from typing import Any

from .names import invalid

Schema = dict[str, Any]

SCALARS: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
CONTAINERS: dict[Any, str] = {list: "array", tuple: "array", dict: "object"}
# Python 3.9 has no `int | str`.
UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))

ARGUMENT_LINE = re.compile(r"(?P<indent>[ \t]*)(?P<name>\w+)([ \t]*\([^()]*\))?:(?P<text>.*)")
CHOICES = re.compile(r"\(choices:(.*)\)$", re.IGNORECASE)


def tool_definition(tool: Callable[..., Any]) -> Schema:
    """The tool as OpenAI's chat API takes it. That API has no place for what a tool returns."""
    try:
        docstring = inspect.getdoc(tool)
        if not docstring:
            raise ValueError("it has no docstring")
        description = re.split("Args:|Returns:|Raises:", docstring)[0].strip()
        parameters = _parameters(tool, _argument_descriptions(docstring))
    except (ValueError, TypeError, NameError) as error:
        advice = " A method whose name starts with _ is not a tool." if inspect.ismethod(tool) else ""
        raise invalid(f'The tool "{tool.__name__}" cannot be shown to a model: {error}.{advice}') from None
    return {
        "type": "function",
        "function": {"name": tool.__name__, "description": description, "parameters": parameters},
    }


def _parameters(tool: Callable[..., Any], descriptions: dict[str, str]) -> Schema:
    hints = typing.get_type_hints(tool)
    properties = {}
    required = []
    for name, parameter in inspect.signature(tool).parameters.items():
        if name not in hints:
            raise ValueError(f"its argument {name} has no type hint")
        if name not in descriptions:
            raise ValueError(f'its docstring does not describe {name} under "Args:"')
        properties[name] = {**_schema_of(hints[name]), **_described(descriptions[name])}
        if parameter.default is parameter.empty:
            required.append(name)
    schema = {"type": "object", "properties": properties}
    return {**schema, "required": required} if required else schema


def _argument_descriptions(docstring: str) -> dict[str, str]:
    sections = re.split(r"(?m)^\s*Args:\n", docstring, maxsplit=1)
    block = re.split("Returns:|Raises:", sections[1])[0] if len(sections) == 2 else ""
    lines_by_name: dict[str, list[str]] = {}
    lines: list[str] = []
    indent = None
    for line in block.split("\n"):
        start = ARGUMENT_LINE.match(line)
        # A line that is indented further continues a description, even if it looks like an argument.
        if start and (indent is None or len(start["indent"]) <= indent):
            indent = len(start["indent"])
            lines = lines_by_name[start["name"]] = [start["text"]]
        else:
            lines.append(line)
    return {name: " ".join(filter(None, map(str.strip, lines))) for name, lines in lines_by_name.items()}


def _described(text: str) -> Schema:
    choices = CHOICES.search(text)
    if not choices:
        return {"description": text}
    values = [value.strip() if isinstance(value, str) else value for value in json.loads(choices[1])]
    return {"enum": values, "description": text[: choices.start()].strip()}


def _schema_of(hint: Any) -> Schema:
    kind = typing.get_origin(hint) or hint
    members = typing.get_args(hint)
    if hint is Any:
        return {}
    if kind in UNIONS:
        return _union(members)
    if kind is typing.Literal:
        return _one_of(list(members))
    if isinstance(kind, enum.EnumMeta):
        return _one_of([member.value for member in hint])
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if kind in CONTAINERS and not members:
        return {"type": CONTAINERS[kind]}
    if kind is list:
        return {"type": "array", "items": _schema_of(members[0])}
    if kind is tuple and len(members) > 1 and ... not in members:
        return {"type": "array", "prefixItems": [_schema_of(member) for member in members]}
    if kind is dict and len(members) == 2:
        return {"type": "object", "additionalProperties": _schema_of(members[1])}
    raise ValueError(f"the type hint {hint!r} has no JSON schema")


def _union(members: tuple[Any, ...]) -> Schema:
    options = [_schema_of(member) for member in members if member is not type(None)]
    if len(options) == 1:
        schema = options[0]
    elif all(list(option) == ["type"] and isinstance(option["type"], str) for option in options):
        schema = _typed(sorted(option["type"] for option in options))
    else:
        schema = {"anyOf": options}
    return {**schema, "nullable": True} if len(options) < len(members) else schema


def _one_of(values: list[Any]) -> Schema:
    if not values or any(type(value) not in SCALARS for value in values):
        raise ValueError(f"the choices {values!r:.200} are not text, numbers, booleans or None")
    return {**_typed([SCALARS[type(value)] for value in values]), "enum": values}


def _typed(names: list[str]) -> Schema:
    distinct = list(dict.fromkeys(names))
    return {"type": distinct if len(distinct) > 1 else distinct[0]}
