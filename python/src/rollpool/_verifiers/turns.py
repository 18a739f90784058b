"""Remembers the replies that a harness's client gave in one group, whole.

A chat message has no place for token ids, signed thinking or a provider's own items, yet the client needs them back on
its next turn, and a trainer in its trajectory. A model call does not say whose it is, so a turn is known by its
conversation. Where two rollouts have said just the same so far, the turns of either serve.
"""

import contextlib
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._client import Record


@dataclass
class Turn:
    # A verifiers TrajectoryStep.
    step: Record
    earlier: list["Turn"]
    is_continued: bool = False
    is_recorded: bool = False


class Turns:
    def __init__(self) -> None:
        self._by_conversation: defaultdict[bytes, list[Turn]] = defaultdict(list)

    def add(self, step: Record, earlier: list[Turn]) -> None:
        *_, key = _keys([*step["prompt"], *step["completion"]])
        self._by_conversation[key].append(Turn(step, earlier))

    def continued_by(self, messages: Sequence[Any]) -> list[Turn]:
        """The turns that have led to a request, oldest first."""
        for key in reversed(list(_keys(messages))):
            if turns := self._by_conversation.get(key):
                turn = min(turns, key=lambda one: one.is_continued)
                turn.is_continued = True
                return [*turn.earlier, turn]
        return []

    def take(self, messages: Sequence[Any]) -> Turn | None:
        """The turn whose reply is the last of these messages."""
        *_, key = _keys(messages)
        turn = min(self._by_conversation.get(key, []), key=lambda one: one.is_recorded, default=None)
        if turn:
            turn.is_recorded = True
        return turn


def with_whole_replies(messages: Sequence[Any], turns: Sequence[Turn]) -> list[Any]:
    """Puts each turn's reply back as the client gave it."""
    whole = list(messages)
    for turn in turns:
        at, [reply] = len(turn.step["prompt"]), turn.step["completion"]
        if at < len(whole) and _gist(whole[at]) == _gist(reply):
            # An environment may have taken the reasoning out on purpose.
            whole[at] = reply.model_copy(update={"reasoning_content": whole[at].reasoning_content})
    return whole


def _keys(messages: Sequence[Any]) -> Iterator[bytes]:
    """A hash of the conversation up to each message."""
    digest = hashlib.sha256()
    for message in messages:
        digest.update(json.dumps(_gist(message), sort_keys=True).encode())
        yield digest.digest()


def _gist(message: Any) -> list[object]:
    """What the trip through a worker leaves as it was."""
    content = message.content or ""
    if message.role == "assistant" and not isinstance(content, str):
        content = "".join(part.get("text") or "" for part in content)
    elif not isinstance(content, str):
        content = message.model_dump(include={"content"}, exclude_none=True)
    calls = [[call.name, _unquoted(call.arguments)] for call in message.get("tool_calls") or []]
    return [message.role, content, calls]


def _unquoted(arguments: str) -> object:
    """A worker mends arguments that a server has encoded twice."""
    value: object = arguments
    with contextlib.suppress(ValueError, RecursionError):
        while isinstance(value, str):
            value = json.loads(value)
    return value
