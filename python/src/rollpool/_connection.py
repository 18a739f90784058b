"""One socket to a host's calls, shared by any number of threads."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from websockets.exceptions import ConnectionClosed

from ._address import Address, encode
from ._errors import RollpoolError
from ._inputs import InputWindow
from ._model import Model, ModelCall

# How many items the host may send ahead of their reader.
WINDOW = 16

Tell = Callable[[dict[str, Any]], None]
Steer = Callable[[Tell], None]


@dataclass
class _Call:
    models: Mapping[str, Model]
    inbox: SimpleQueue[dict[str, Any]] = field(default_factory=SimpleQueue)


class Connection:
    def __init__(self, address: Address) -> None:
        self.failure: RollpoolError | None = None
        self._address = address
        self._socket = address.open("/rollpool/calls/v1")
        self._inputs = InputWindow()
        self._ids = itertools.count()
        self._calls: dict[int, _Call] = {}
        self._model_calls: dict[int, ModelCall] = {}
        threading.Thread(target=self._read, name="rollpool", daemon=True).start()

    def call(
        self, op: str, args: Mapping[str, object], models: Mapping[str, Model], steer: Steer | None = None
    ) -> Generator[Any, None, Any]:
        """Yields the call's items and returns its result. Leaving early, as on Ctrl-C, cancels it.

        `steer` gets a way to tell the call things. What it is told may change its items, so none is sent ahead.
        """
        id = next(self._ids)
        request = encode({"type": "call", "id": id, "op": op, "args": args})
        # A stream may stay open for as long as its reader likes, so only calls with inputs take a turn.
        with self._inputs.holding(len(request)) if "inputs" in args else contextlib.nullcontext():
            return (yield from self._exchange(id, request, models, steer))

    def _exchange(
        self, id: int, request: str, models: Mapping[str, Model], steer: Steer | None
    ) -> Generator[Any, None, Any]:
        call = self._calls[id] = _Call(models)
        try:
            if self.failure:
                raise RollpoolError(self.failure.code, self.failure.message)
            self._send(request)
            if steer:
                steer(lambda data: self._send(encode({"type": "tell", "id": id, "data": data})))
            self._send(encode({"type": "more", "id": id, "count": 1 if steer else WINDOW}))
            while (message := call.inbox.get())["type"] == "item":
                yield message["data"]
                self._send(encode({"type": "more", "id": id, "count": 1}))
        except BaseException:
            self._send(encode({"type": "cancel", "id": id}))
            raise
        finally:
            del self._calls[id]
        if message["type"] == "error":
            raise RollpoolError(message["code"], message["message"])
        return message["data"]

    def close(self) -> None:
        self.failure = self.failure or RollpoolError("CLOSED", "The client is closed.")
        self._socket.close()

    def _send(self, text: str) -> None:
        # The reader tells every call why the socket closed.
        with contextlib.suppress(ConnectionClosed):
            self._socket.send(text)

    def _read(self) -> None:
        try:
            while True:
                self._dispatch(json.loads(self._socket.recv()))
        except Exception as error:  # noqa: BLE001 - a reader that died quietly would leave every call waiting.
            failure = self.failure or (error if isinstance(error, RollpoolError) else self._address.lost(error))
        self.failure = failure
        for call in self._calls.copy().values():
            call.inbox.put({"type": "error", "code": failure.code, "message": failure.message})
        for model_call in self._model_calls.copy().values():
            model_call.cancel()
        self._socket.close()

    def _dispatch(self, message: dict[str, Any]) -> None:
        kind, call = message["type"], self._calls.get(message["id"])
        if kind == "error" and message["id"] is None:
            raise RollpoolError(message["code"], message["message"])
        if kind == "model_cancel":
            if model_call := self._model_calls.get(message["model_call"]):
                model_call.cancel()
        elif call and kind == "model_call":
            number = message["model_call"]
            self._model_calls[number] = ModelCall(call.models[message["role"]], message["body"])
            threading.Thread(target=self._relay, args=(number,), name="rollpool model", daemon=True).start()
        elif call and kind in ("item", "result", "error"):
            call.inbox.put(message)

    def _relay(self, number: int) -> None:
        exchange = self._model_calls[number].perform()
        del self._model_calls[number]
        self._send(encode({"type": "model_reply", "model_call": number, "exchange": exchange}))
