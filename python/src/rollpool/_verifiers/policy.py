"""Answers a group's model calls with the harness's own client, on the harness's event loop."""

import asyncio
import contextlib
import contextvars
import json
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import verifiers as vf
from openai import AsyncOpenAI
from verifiers.clients import Client, OpenAIChatCompletionsClient, resolve_client
from verifiers.utils.response_utils import parse_response_message, parse_response_tokens

from .._async_call import AsyncCall
from .._client import Record
from .._errors import RollpoolError
from .._model import Exchange, Relayed
from .messages import to_chat_reply, to_messages, to_tools
from .sampling import nest_extra_body
from .turns import Turns, with_whole_replies

# The keys of a rollout's state that a client can be shown. The rest stay in the worker.
STATE_KEYS = ("trajectory", "trajectory_id", "example_id", "model")
OVERLONG = {"error": {"code": "context_length_exceeded", "message": "The prompt is too long for the model."}}
EMPTY = {"choices": [{"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}]}


def check_client(given: object) -> None:
    if not isinstance(given, Client | vf.ClientConfig | AsyncOpenAI):
        kinds = "a verifiers Client, a ClientConfig or an AsyncOpenAI"
        raise RollpoolError("INVALID_OPTIONS", f"client must be {kinds} (got {type(given).__name__}).")
    config = given if isinstance(given, vf.ClientConfig) else getattr(given, "_config", None)
    for key in getattr(config, "extra_headers_from_state", {}).values():
        if key not in STATE_KEYS:
            advice = "Only trajectory_id, example_id and model are known outside the workers."
            raise RollpoolError("INVALID_OPTIONS", f"extra_headers_from_state cannot use {key}. {advice}")


@contextlib.asynccontextmanager
async def resolved(given: object) -> AsyncIterator[Any]:
    """A verifiers client for what the harness gave. One that is made from a config is closed afterwards."""
    check_client(given)
    client = OpenAIChatCompletionsClient(given) if isinstance(given, AsyncOpenAI) else resolve_client(given)
    try:
        yield client
    finally:
        if isinstance(given, vf.ClientConfig):
            await client.close()


class Policy(Relayed):
    """As in verifiers, a `vf.Error` from the client fails its rollout, and any other exception ends the call."""

    def __init__(
        self, client: Any, model: str, sampling_args: Record, rows: Sequence[Record], max_seq_len: int | None
    ) -> None:
        self.model = model
        self.sampling_args = sampling_args
        self.turns = Turns()
        self._client = client
        self._example_id = rows[0].get("example_id") if rows else None
        self._max_seq_len = max_seq_len
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._errors: dict[str, Exception] = {}
        self._fatal: Exception | None = None
        self._call: AsyncCall | None = None

    async def serve(self, call: AsyncCall) -> list[Record]:
        """Runs the `run_group` call that names this policy, and returns its results."""
        self._call = call
        try:
            await anext(call, None)
        except RollpoolError:
            if not self._fatal:
                raise
        finally:
            self._call = None
        if self._fatal:
            raise self._fatal
        results: list[Record] = call.result
        return results

    def cause_of(self, error: Record) -> Exception | None:
        """What the client raised, if that is why a rollout failed."""
        return next((raised for mark, raised in self._errors.items() if mark in error["message"]), None)

    def _for_host(self, is_own: bool) -> dict[str, object]:
        # The host never calls a relayed model's URL, and a client of the harness's own making may have none.
        return {"name": self.model, "base_url": "http://harness.invalid", "relay": True}

    def _start(self, body: str, finish: Callable[[Exchange], None]) -> Callable[[], object]:
        async def answer() -> None:
            finish(await self._exchange(body))

        work = answer()
        try:
            return self._context.copy().run(asyncio.run_coroutine_threadsafe, work, self._loop).cancel
        except RuntimeError:
            work.close()
            finish({"kind": "threw", "code": "CANCELLED", "message": "The harness's event loop has closed."})
            return lambda: None

    async def _exchange(self, body: str) -> Exchange:
        try:
            return _reply(200, to_chat_reply(await self._respond(json.loads(body))))
        except vf.OverlongPromptError:
            return _reply(400, OVERLONG)
        except vf.EmptyModelResponseError:
            # It is for the environment to say what an empty reply is worth.
            return _reply(200, EMPTY)
        except vf.Error as error:
            # The exception's own text may quote a key, so it stays here.
            mark = f"{type(error).__name__} #{len(self._errors) + 1} of the harness's client"
            self._errors[mark] = error
            return {"kind": "threw", "code": "MODEL_ERROR", "message": mark}
        except Exception as error:  # noqa: BLE001 - `serve` raises it.
            self._fatal = self._fatal or error
            if self._call:
                self._call.close()
            return {"kind": "threw", "code": "CANCELLED", "message": "The call was cancelled."}

    async def _respond(self, request: Record) -> Any:
        messages, tools = to_messages(request.pop("messages")), to_tools(request.pop("tools", None))
        model = request.pop("model")
        earlier = self.turns.continued_by(messages)
        prompt = with_whole_replies(messages, earlier)
        trajectory_id = earlier[-1].step["trajectory_id"] if earlier else uuid.uuid4().hex
        trajectory = [turn.step for turn in earlier]
        state = vf.State(trajectory=trajectory, trajectory_id=trajectory_id, example_id=self._example_id, model=model)
        response = await self._client.get_response(
            prompt=prompt,
            model=model,
            sampling_args=nest_extra_body(request, self.sampling_args),
            tools=tools or None,
            state=state,
        )
        tokens = await parse_response_tokens(response, self._max_seq_len)
        step = {
            "prompt": prompt,
            "completion": await parse_response_message(response),
            "response": response,
            "tokens": tokens,
            "is_truncated": bool(response.message.is_truncated or (tokens and tokens["is_truncated"])),
            "trajectory_id": trajectory_id,
        }
        self.turns.add(step, earlier)
        return response


def _reply(status: int, body: object) -> Exchange:
    return {"kind": "reply", "status": status, "headers": {}, "body": json.dumps(body)}
