"""The Python process that a worker starts. It is written so that any version of Python can say that it is too old."""

import json
import socket
import sys

OLDEST_VERSION = (3, 9)
CHANNEL_DESCRIPTOR = 3


def refuse_to_load():
    # type: () -> None
    connection = socket.fromfd(CHANNEL_DESCRIPTOR, socket.AF_UNIX, socket.SOCK_STREAM)
    connection.setblocking(True)
    request = json.loads(connection.makefile("rb").readline().decode("utf-8"))
    message = "rollpool needs Python 3.9 or later, and " + sys.executable + " is " + sys.version.split()[0] + "."
    advice = " Name a newer one with --python (python in the library)."
    error = {"code": "MISSING_PACKAGE", "message": message + advice, "traceback": None}
    connection.sendall((json.dumps({"op": "error", "id": request["id"], "error": error}) + "\n").encode("utf-8"))


# multiprocessing imports this file again in each process that it spawns.
if __name__ == "__main__":
    if sys.version_info < OLDEST_VERSION:
        refuse_to_load()
        sys.exit(1)
    # This folder is part of an installed package, so nothing is written to it.
    dont_write_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    from rollpool_worker.server import serve

    sys.dont_write_bytecode = dont_write_bytecode
    serve()
