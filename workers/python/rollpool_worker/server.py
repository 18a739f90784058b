"""The life of the process: it loads the environment, serves the worker's calls, and ends when the worker hangs up."""

from __future__ import annotations

import asyncio
import faulthandler
import gc
import json
import os
import signal
import socket
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import status
from .adapter import Adapter
from .channel import Channel, encode
from .errors import describe
from .loading import load

CHANNEL_DESCRIPTOR = 3
# Threads are made only as they are needed. asyncio's own limit would let only a few rollouts wait in threads at once.
MAX_THREADS = 512


def serve() -> None:
    _prepare_process()
    connection = socket.socket(fileno=CHANNEL_DESCRIPTOR)
    connection.setblocking(True)
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    asyncio.set_event_loop(loop)
    # The worker sends nothing more until it has the answer, so this buffer takes only the one line.
    with connection.makefile("rb") as lines:
        request = json.loads(lines.readline())
    try:
        adapter, description = _load(request["args"])
        reply = encode({"op": "result", "id": request["id"], "value": description})
    except BaseException as error:
        connection.sendall(encode({"op": "error", "id": request["id"], "error": describe(error)}))
        return
    status.publish()
    connection.sendall(reply)
    asyncio.set_event_loop(loop)
    try:
        loop.run_until_complete(Channel(adapter).serve(connection))
    except BaseException as error:
        # An orderly exit would wait for the environment's threads, while the worker waited for its answers.
        traceback.print_exc()
        os._exit(error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else 1)


def _prepare_process() -> None:
    # With one pipe for both streams, what is printed keeps its order.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr
    for descriptor in (CHANNEL_DESCRIPTOR, status.STATUS_DESCRIPTOR):
        os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=status.withdraw)
    faulthandler.enable(all_threads=False)
    # The worker sends this before it ends a process that has stalled.
    faulthandler.register(signal.SIGUSR2, all_threads=False)


def _load(request: dict[str, Any]) -> tuple[Adapter, dict[str, Any]]:
    """Loads outside the event loop, since a module may run one of its own."""
    # Imports make millions of objects that live for good, and collecting among them takes a fifth of the time.
    gc.disable()
    adapter, files = load(**request)
    gc.freeze()
    gc.enable()
    return adapter, {**adapter.describe(), "splits": list(adapter.splits), "files": files}
