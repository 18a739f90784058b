"""Asks a host for its tasks, on the socket at which it also runs them."""

import uuid
from collections.abc import Iterator
from typing import Any

import msgpack
import zmq


def list_tasks(address: str, split: str, timeout_s: float) -> Iterator[dict[str, Any]]:
    """Yields the data of each task of a split, a page at a time."""
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 0
        socket.ipv6 = "[" in address
        socket.connect(address)
        offset = 0
        while True:
            request = msgpack.packb({"split": split, "offset": offset})
            socket.send_multipart([uuid.uuid4().hex.encode(), b"tasks", request])
            if not socket.poll(round(timeout_s * 1000)):
                advice = f"Start it with: rollpool serve ENV --prime-rl {address} --allow-model URL"
                raise TimeoutError(f"No tasks came from {address} in {timeout_s:g} s. {advice}")
            page = msgpack.unpackb(socket.recv_multipart()[-1])
            if not page["success"]:
                raise RuntimeError(f"The host at {address} lists no tasks. {page['error']}")
            yield from page["tasks"]
            offset += len(page["tasks"])
            if offset >= page["count"]:
                return
