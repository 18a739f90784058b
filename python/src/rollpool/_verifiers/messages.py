"""Between verifiers' messages and replies, and OpenAI's, which a pool speaks."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import verifiers as vf
from verifiers.utils.message_utils import normalize_messages

from .._client import Record


def to_messages(chat: Sequence[Record]) -> list[Any]:
    messages: list[Any] = normalize_messages([_for_verifiers(message) for message in chat])
    return messages


def _for_verifiers(message: Record) -> Record:
    kept = {name: value for name, value in message.items() if value is not None}
    if "reasoning" in kept:
        kept.setdefault("reasoning_content", kept.pop("reasoning"))
    return kept


def to_chat(message: Any) -> Record:
    """Takes a dict too. Arrow fills in the keys that only other messages have, and those are left out."""
    chat: Record = _without_none(message if isinstance(message, Mapping) else message.model_dump())
    if chat.get("role") == "text":
        chat["role"] = "user"
    if "tool_calls" in chat:
        chat["tool_calls"] = [_to_chat_call(call) for call in chat["tool_calls"]]
    return chat


def _without_none(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without_none(item) for name, item in value.items() if item is not None}
    return list(map(_without_none, value)) if isinstance(value, list) else value


def _to_chat_call(call: Any) -> Record:
    """In an output, each call is JSON text."""
    flat = json.loads(call) if isinstance(call, str) else dict(call)
    function = flat.get("function") or {"name": flat["name"], "arguments": flat["arguments"]}
    return {"id": flat["id"], "type": "function", "function": function}


def to_tools(chat: Sequence[Record] | None) -> list[Any]:
    return [vf.Tool.model_validate({"description": "", "parameters": {}, **tool["function"]}) for tool in chat or []]


def to_chat_reply(response: Any) -> Record:
    message, usage = response.message, response.usage
    said = message.model_dump(include={"role", "content", "reasoning_content", "tool_calls"})
    choice = {"index": 0, "message": to_chat(said), "finish_reason": message.finish_reason}
    if message.is_truncated:
        choice["finish_reason"] = "length"
    reply = {"id": response.id, "created": response.created, "model": response.model, "choices": [choice]}
    if usage:
        counts = usage.model_dump(include={"prompt_tokens", "completion_tokens", "total_tokens"})
        reply["usage"] = {**counts, "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens}}
    if tokens := message.tokens:
        reply["prompt_token_ids"] = tokens.prompt_ids
        choice["token_ids"] = tokens.completion_ids
        choice["logprobs"] = {"content": [{"logprob": logprob} for logprob in tokens.completion_logprobs]}
    return reply
