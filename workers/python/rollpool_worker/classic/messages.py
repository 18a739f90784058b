"""Converts between verifiers' messages and those of OpenAI's chat API, which the worker sends and records."""

from __future__ import annotations

import json
from typing import Any

from openai.types.chat import ChatCompletion

from ..json_view import to_json, without_nulls

Message = dict[str, Any]

REASONING_KEYS = ("reasoning", "reasoning_content", "reasoning_details")


def to_chat(messages: Any) -> list[Message]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    return [_to_chat_message(message) for message in messages]


def _to_chat_message(given: Any) -> Message:
    message: Message = without_nulls(to_json(given))
    # Only verifiers' client for Anthropic reads these.
    message.pop("thinking_blocks", None)
    if message.get("role") == "text":
        message["role"] = "user"
    if "tool_calls" in message:
        message["tool_calls"] = [_to_chat_tool_call(call) for call in message["tool_calls"]]
    return message


def _to_chat_tool_call(call: Message) -> Message:
    function = call.get("function", call)
    arguments = function.get("arguments", {})
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    name = function.get("name")
    return {"id": call.get("id", name), "type": "function", "function": {"name": name, "arguments": text}}


def key_of_reply(message: Message) -> tuple[Any, ...]:
    """What is left of an assistant message once verifiers has read it and written it again."""
    calls = tuple((call["id"], *call["function"].values()) for call in map(_to_chat_tool_call, _calls_of(message)))
    reasoning = message.get("reasoning") or message.get("reasoning_content") or None
    content = str(message.get("content") or "")
    return (content if content.strip() else "", calls, reasoning)


def _calls_of(message: Message) -> list[Message]:
    return message.get("tool_calls") or []


def to_completion(reply: dict[str, Any], model: str) -> ChatCompletion:
    """Makes the SDK's object from a reply of the worker, which holds whatever else the server chose to send."""
    choice = reply["choices"][0]
    given = choice["message"]
    content = given.get("content")
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    calls = [_to_chat_tool_call(call) for call in _calls_of(given)]
    message = {"role": "assistant", "content": content, "refusal": given.get("refusal"), "tool_calls": calls or None}
    message.update({key: given[key] for key in REASONING_KEYS if key in given})
    finish_reason = choice.get("finish_reason")
    if finish_reason not in ("stop", "length", "tool_calls", "content_filter"):
        finish_reason = "tool_calls" if calls else "stop"
    body = {
        **reply,
        "id": str(reply.get("id") or ""),
        "object": "chat.completion",
        "created": reply["created"] if isinstance(reply.get("created"), int) else 0,
        "model": model,
        "choices": [{**choice, "index": 0, "message": message, "finish_reason": finish_reason}],
    }
    try:
        return ChatCompletion.model_validate(body)
    except ValueError:
        # This is how the SDK itself reads a reply. It checks nothing, and takes ten times as long.
        return ChatCompletion.construct(**body)
