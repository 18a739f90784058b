"""Converts between OpenAI's chat messages, which rollpool records, and the ones that TRL gives a reward."""

from __future__ import annotations

import json
from typing import Any

from ..errors import Refusal
from ..json_view import to_json

Message = dict[str, Any]


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)


def is_parts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(part, dict) and "type" in part for part in value)


def checked_parts(parts: list[Any], subject: str) -> list[Any]:
    if any(part["type"] == "image" for part in parts):
        raise Refusal("ENV_ERROR", f'{subject} has a part of the type "image". Give it as an "image_url" part.')
    return list(to_json(parts))


def with_observation(prompt: list[Message], observation: Any) -> list[Message]:
    """Joins what `reset` returned to the last message, with no separator."""
    if observation is None:
        return prompt
    if not isinstance(observation, str) and not is_parts(observation):
        why = f"reset must return None, text or a list of content parts (got {type(observation).__name__})."
        raise Refusal("ENV_ERROR", why)
    content = prompt[-1].get("content") or ""
    if isinstance(content, str) and isinstance(observation, str):
        joined: Any = content + observation
    else:
        joined = _as_parts(content) + checked_parts(_as_parts(observation), "What reset returned")
    return [*prompt[:-1], {**prompt[-1], "content": joined}]


def without_observation(prompt: list[Message], observation: Any) -> list[Message]:
    """Takes as much off the end of a prompt as the observation would add to it."""
    if not observation:
        return prompt
    content = prompt[-1].get("content") or ""
    length = len(observation) if isinstance(content, str) else len(_as_parts(observation))
    return [*prompt[:-1], {**prompt[-1], "content": content[:-length]}]


def _as_parts(content: Any) -> list[Any]:
    if not isinstance(content, str):
        return list(content)
    # Some servers refuse a part with no text.
    return [{"type": "text", "text": content}] if content else []


def parse_arguments(text: str) -> dict[str, Any] | None:
    """Returns None unless the text is a JSON object, or is blank."""
    try:
        arguments = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def to_trl_completion(completion: list[Message]) -> list[Message]:
    """In TRL a completion is never empty, content is never None, arguments are a dict, and a tool's answer is named."""
    tool_names: dict[str, str] = {}
    converted = []
    for message in completion:
        if message["role"] == "assistant":
            tool_names.update({call["id"]: call["function"]["name"] for call in message.get("tool_calls") or []})
            converted.append(_to_trl_reply(message))
        elif message["role"] == "tool":
            name = message.get("name") or tool_names.get(message.get("tool_call_id") or "", "unknown")
            converted.append({"role": "tool", "name": name, "content": message.get("content") or ""})
        else:
            converted.append(dict(message))
    return converted or [{"role": "assistant", "content": ""}]


def _to_trl_reply(message: Message) -> Message:
    reply: Message = {"role": "assistant", "content": text_of(message)}
    if reasoning := message.get("reasoning_content") or message.get("reasoning"):
        reply["reasoning_content"] = reasoning
    for call in message.get("tool_calls") or []:
        function = {"name": call["function"]["name"], "arguments": parse_arguments(call["function"]["arguments"]) or {}}
        reply.setdefault("tool_calls", []).append({"type": "function", "function": function})
    return reply
