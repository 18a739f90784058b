"""The client that verifiers is given. Each rollout has its own, whose calls go to the worker."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any

import verifiers as vf
from openai.types.chat import ChatCompletion
from verifiers.clients.openai_chat_completions_client import OpenAIChatCompletionsClient

from ..errors import Refusal
from ..json_view import to_json
from .messages import Message, key_of_reply, to_chat, to_completion
from .rubrics import check_score

Ask = Callable[[dict[str, Any]], Awaitable[Any]]

# These say that the rollout has run out of turns, tokens or context, which is scored.
LIMIT_CODES = ("CONTEXT_OVERFLOW", "LIMIT_EXCEEDED")


class Policy(OpenAIChatCompletionsClient):  # type: ignore[misc]
    def __init__(self, ask: Ask, model: str, sampling: dict[str, Any]) -> None:
        # Some environments reach for the SDK's client inside verifiers' own.
        super().__init__(SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=self._create))))
        self._ask: Ask | None = ask
        self._model = model
        self._sampling = sampling
        # The replies by what they say, and then by their position in the conversation.
        self._replies: dict[tuple[Any, ...], dict[int, Message]] = {}
        self._state: Any = None
        self._has_asked = False
        # There is one entry for each reply, in the order of the worker's steps. A call that bypassed verifiers has None.
        self._responses: list[Any] = []

    @property
    def state(self) -> Any:
        """The rollout's state, once verifiers has made a model call with it."""
        return self._state

    def end(self) -> None:
        self._ask = None
        self._state = None

    def to_chat(self, messages: Any, first_position: int = 0) -> list[Message]:
        """Each reply goes back as the server sent it, with the signatures and other keys that verifiers drops."""
        return [self._as_sent(message, at) for at, message in enumerate(to_chat(messages), first_position)]

    def _as_sent(self, message: Message, position: int) -> Message:
        alike = self._replies.get(key_of_reply(message)) if message.get("role") == "assistant" else None
        if not alike:
            return message
        # Two replies may say the same and differ in their signatures. One that has moved is taken for the latest.
        return alike.get(position) or list(alike.values())[-1]

    async def get_response(self, prompt: Any, model: str, sampling_args: Any, tools: Any = None, **kwargs: Any) -> Any:
        self._state = kwargs.get("state", self._state)
        native_tools = await self.to_native_tools(tools)
        completion = await self._create(model=model, messages=prompt, tools=native_tools, **(sampling_args or {}))
        position = len(self._responses) - 1
        self._responses[position] = response = await self.read(completion)
        return response

    def step_rewards(self, state: Any) -> list[float | None]:
        """The reward that the environment gave each model call, if any."""
        rewards = {id(step.get("response")): step.get("reward") for step in state.get("trajectory") or []}
        found = [None if response is None else rewards.get(id(response)) for response in self._responses]
        return [None if reward is None else check_score(reward, "a step's reward is") for reward in found]

    async def read(self, completion: ChatCompletion) -> Any:
        """verifiers takes an empty reply for an error. It is the policy's doing, so here it is scored, as empty text."""
        response = await self.from_native_response(completion)
        if response.message.content is None and not response.message.tool_calls:
            response.message.content = ""
        return response

    async def close(self) -> None:
        """There is no connection to close."""

    async def _create(self, *, model: str, messages: Any, tools: Any = None, **sampling: Any) -> ChatCompletion:
        if self._ask is None:
            raise Refusal(
                "ENV_ERROR", 'state["client"] works only until the episode ends. Give a judge its own client.'
            )
        if model != self._model:
            why = f'state["client"] calls only the policy, and was asked for "{model}". Give that model its own client.'
            raise Refusal("ENV_ERROR", why)
        # The worker adds the run's own sampling arguments, in its own order of precedence.
        changed = {key: value for key, value in sampling.items() if value != self._sampling.get(key)}
        sent = self.to_chat(messages)
        question = {"request": {**to_json(changed), "messages": sent, "tools": tools or None}}
        if not self._has_asked and self._state is not None:
            question["prompt"] = to_chat(self._state["prompt"])  # type: ignore[assignment]
        self._has_asked = True
        try:
            reply = await self._ask(question)
        except Refusal as refusal:
            raise (vf.OverlongPromptError if refusal.code in LIMIT_CODES else vf.ModelError)(str(refusal)) from refusal
        self._responses.append(None)
        message = reply["choices"][0]["message"]
        self._replies.setdefault(key_of_reply(message), {})[len(sent)] = message
        return to_completion(reply, model)
