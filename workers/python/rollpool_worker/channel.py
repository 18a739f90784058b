"""Serves the worker's calls over a socket. Each message is one line of JSON, as in src/env/python/messages.ts."""

from __future__ import annotations

import asyncio
import inspect
import itertools
import json
import socket
from typing import Any

from .errors import Refusal, describe
from .status import current_call

# The worker bounds what it sends.
MAX_LINE_BYTES = 2**40


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, allow_nan=False, separators=(",", ":")).encode() + b"\n"


class Call:
    """One request of the worker. While it runs, it can ask the worker questions."""

    def __init__(self, channel: Channel, call_id: int) -> None:
        self._channel = channel
        self._id = call_id

    async def ask(self, question: Any) -> Any:
        """Returns the worker's answer, or raises its error as a Refusal."""
        return await self._channel.ask(self._id, question)


class Channel:
    """Runs each call as a task of its own, on the method of the adapter that the call names."""

    def __init__(self, adapter: object) -> None:
        self._adapter = adapter
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._questions: dict[int, asyncio.Future[Any]] = {}
        self._question_ids = itertools.count(1)

    async def serve(self, connection: socket.socket) -> None:
        """Returns once the worker has closed its end."""
        reader, self._writer = await asyncio.open_unix_connection(sock=connection, limit=MAX_LINE_BYTES)
        while (line := await reader.readline()).endswith(b"\n"):
            self._receive(json.loads(line))

    async def ask(self, call_id: int, question: Any) -> Any:
        question_id = next(self._question_ids)
        self._writer.write(encode({"op": "ask", "id": question_id, "call": call_id, "value": question}))
        answer = self._questions[question_id] = asyncio.get_running_loop().create_future()
        try:
            return await answer
        finally:
            del self._questions[question_id]

    def _receive(self, message: dict[str, Any]) -> None:
        if message["op"] == "call":
            self._start(message["id"], message["method"], message["args"])
        elif message["op"] == "cancel":
            if message["id"] in self._tasks:
                self._tasks[message["id"]].cancel()
        else:
            self._settle_question(message)

    def _start(self, call_id: int, method: str, args: dict[str, Any]) -> None:
        def finish(task: asyncio.Task[None]) -> None:
            del self._tasks[call_id]
            if task.cancelled():
                error = describe(Refusal("ENV_ERROR", "The environment's task was cancelled in Python."))
                self._writer.write(encode({"op": "error", "id": call_id, "error": error}))

        # A task copies the context in which it is made.
        token = current_call.set(call_id)
        task = self._tasks[call_id] = asyncio.create_task(self._run(call_id, method, args))
        current_call.reset(token)
        task.add_done_callback(finish)

    async def _run(self, call_id: int, method: str, args: dict[str, Any]) -> None:
        try:
            value = getattr(self._adapter, method)(Call(self, call_id), **args)
            if inspect.isawaitable(value):
                value = await value
            line = encode({"op": "result", "id": call_id, "value": value})
        except (asyncio.CancelledError, SystemExit, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            line = encode({"op": "error", "id": call_id, "error": describe(error)})
        self._writer.write(line)

    def _settle_question(self, message: dict[str, Any]) -> None:
        answer = self._questions.get(message["id"])
        if answer is None or answer.done():
            return
        if message["op"] == "answer":
            answer.set_result(message.get("value"))
        else:
            answer.set_exception(Refusal(message["code"], message["message"]))
