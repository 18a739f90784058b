"""The calls protocol, on one socket. Starting, steering and cancelling never block, so threads and tasks share it."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection

from ._address import Address, encode
from ._errors import RollpoolError
from ._inputs import InputWindow
from ._model import Exchange, Relayed

# How many items the host may send ahead of their reader.
WINDOW = 16

Message = dict[str, Any]
Deliver = Callable[[Message], None]


@dataclass(frozen=True)
class Request:
    op: str
    args: Mapping[str, object]
    models: Mapping[str, Relayed]


class Call:
    """One request. `deliver` gets its items and then its result or error, on the connection's thread."""

    def __init__(self, connection: "Connection", id: int, request: Request, deliver: Deliver) -> None:
        self.id = id
        self.models = request.models
        self.deliver = deliver
        self.is_cancelled = False
        self._connection = connection

    @property
    def is_open(self) -> bool:
        return not self.is_cancelled and not self._connection.failure

    def want(self, count: int) -> None:
        self._connection.post({"type": "more", "id": self.id, "count": count})

    def tell(self, data: Message) -> None:
        self._connection.post({"type": "tell", "id": self.id, "data": data})

    def cancel(self) -> None:
        """Does nothing once the call has ended."""
        self.is_cancelled = True
        self._connection.cancel(self.id)


def result_of(last: Message) -> Any:
    if last["type"] == "error":
        raise RollpoolError(last["code"], last["message"])
    return last["data"]


class Connection:
    """One thread connects and reads. Another writes, so neither Ctrl-C nor a full socket can catch a caller mid-write."""

    def __init__(self, address: Address) -> None:
        self.failure: RollpoolError | None = None
        self._address = address
        self._socket: ClientConnection | None = None
        self._has_tried = threading.Event()
        self._ids = itertools.count()
        self._calls: dict[int, Call] = {}
        self._model_calls: dict[int, Callable[[], object]] = {}
        self._writer_jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        # Only the writer uses these two.
        self._inputs = InputWindow()
        self._unsent: dict[int, str] = {}
        threading.Thread(target=self._read, name="rollpool reader", daemon=True).start()

    def wait_until_open(self) -> None:
        self._has_tried.wait()
        if self.failure:
            raise RollpoolError(self.failure.code, self.failure.message)

    def start(self, request: Request, deliver: Deliver) -> Call:
        id = next(self._ids)
        text = encode({"type": "call", "id": id, "op": request.op, "args": request.args})
        call = self._calls[id] = Call(self, id, request, deliver)
        if self.failure:
            self._fail_calls(self.failure)
        elif "inputs" in request.args:
            self._writer_jobs.put(partial(self._queue_inputs, id, text))
        else:
            # A stream may stay open for as long as its reader likes, so only calls with inputs take a turn.
            self._writer_jobs.put(partial(self._send, text))
            # What a feed is told may change its batches, so none is sent ahead.
            call.want(1 if request.op == "batches" else WINDOW)
        return call

    def post(self, message: Message) -> None:
        self._writer_jobs.put(partial(self._send, encode(message)))

    def cancel(self, id: int) -> None:
        if id in self._calls:
            self._writer_jobs.put(partial(self._cancel, id))

    def close(self) -> None:
        self.failure = self.failure or RollpoolError("CLOSED", "The client is closed.")
        self._fail_calls(self.failure)
        if self._socket:
            self._socket.close()

    def _write(self) -> None:
        while job := self._writer_jobs.get():
            job()
            while (id := self._inputs.take_next()) is not None:
                self._send(self._unsent.pop(id))

    def _queue_inputs(self, id: int, text: str) -> None:
        self._unsent[id] = text
        self._inputs.add(id, len(text))

    def _cancel(self, id: int) -> None:
        if self._inputs.is_waiting(id):
            self._inputs.remove(id)
            del self._unsent[id]
            self._calls.pop(id, None)
        else:
            # The call keeps its turn until the host answers, since the host counts it until then.
            self._send(encode({"type": "cancel", "id": id}))

    def _send(self, text: str) -> None:
        # The reader tells every call why the socket closed.
        with contextlib.suppress(ConnectionClosed):
            if self._socket:
                self._socket.send(text)

    def _read(self) -> None:
        try:
            self._socket = self._address.open("/rollpool/calls/v1")
            threading.Thread(target=self._write, name="rollpool writer", daemon=True).start()
            self._has_tried.set()
            while not self.failure:
                self._dispatch(json.loads(self._socket.recv()))
        except Exception as error:  # noqa: BLE001 - a reader that died quietly would leave every call waiting.
            self.failure = self.failure or (error if isinstance(error, RollpoolError) else self._address.lost(error))
        self._has_tried.set()
        self._writer_jobs.put(None)
        for cancel in self._model_calls.copy().values():
            cancel()
        self.close()

    def _fail_calls(self, failure: RollpoolError) -> None:
        for id in list(self._calls):
            if call := self._calls.pop(id, None):
                call.deliver({"type": "error", "code": failure.code, "message": failure.message})

    def _dispatch(self, message: Message) -> None:
        kind, call = message["type"], self._calls.get(message["id"])
        if kind == "error" and message["id"] is None:
            raise RollpoolError(message["code"], message["message"])
        if kind == "model_cancel":
            if cancel := self._model_calls.pop(message["model_call"], None):
                cancel()
        elif call and kind == "model_call" and not call.is_cancelled:
            self._relay(message["model_call"], call.models[message["role"]], message["body"])
        elif call and kind == "item":
            call.deliver(message)
        elif call and kind in ("result", "error"):
            self._calls.pop(call.id, None)
            self._writer_jobs.put(partial(self._inputs.remove, call.id))
            call.deliver(message)

    def _relay(self, number: int, model: Relayed, body: str) -> None:
        has_finished = False

        def finish(exchange: Exchange) -> None:
            nonlocal has_finished
            has_finished = True
            self._model_calls.pop(number, None)
            self.post({"type": "model_reply", "model_call": number, "exchange": exchange})

        self._model_calls[number] = model._start(body, finish)
        # Another thread may have finished it before it was listed.
        if has_finished:
            self._model_calls.pop(number, None)
