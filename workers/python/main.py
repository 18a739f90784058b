"""The Python process that a worker starts. It is written so that any version of Python can say that it is too old."""

import sys

OLDEST_VERSION = (3, 9)

# multiprocessing imports this file again in each process that it spawns.
if __name__ == "__main__":
    if sys.version_info < OLDEST_VERSION:
        sys.exit("rollpool needs Python 3.9 or later, and " + sys.executable + " is " + sys.version.split()[0] + ".")
    # This folder is part of an installed package, so nothing is written to it.
    dont_write_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    from rollpool_worker.server import serve

    sys.dont_write_bytecode = dont_write_bytecode
    serve()
