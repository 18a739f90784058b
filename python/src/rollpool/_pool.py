"""A `rollpool serve --owned` process. It ends when its stdin closes, so it cannot outlive this one."""

import contextlib
import json
import os
import secrets
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from ._address import encode
from ._errors import RollpoolError

TOKEN_PREFIX = "ROLLPOOL_TOKEN_OF_POOL_"
# A pool gives its environment a few seconds to close, and then kills the workers itself.
CLOSE_TIMEOUT_S = 30

_pools: weakref.WeakSet["Pool"] = weakref.WeakSet()


class Pool:
    """It also ends when it is dropped, and when the interpreter exits."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        # Child processes inherit this variable, so a pickled client can connect and yet hold no secret.
        self.token_var = TOKEN_PREFIX + secrets.token_hex(4).upper()
        # The environment's `sampling_args` and `sources`, once it has loaded.
        self.info: Mapping[str, Any] = {}
        self._owner_pid = os.getpid()
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={name: value for name, value in variables.items() if not name.startswith(TOKEN_PREFIX)},
            # A terminal's Ctrl-C is for the owner, which may well catch it and go on.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        _pools.add(self)
        self.token = os.environ[self.token_var] = secrets.token_urlsafe(32)
        self._end = weakref.finalize(self, _end, self._process, self._owner_pid, self.token_var)

    @property
    def is_owned_here(self) -> bool:
        return self._owner_pid == os.getpid()

    def load(self, args: Mapping[str, object], options: Mapping[str, object]) -> str:
        """Returns the pool's URL, once a worker has loaded the environment."""
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        request = encode({"token": self.token, "args": args, "options": options})
        unsent = memoryview(f"{request}\n".encode())
        with stdout:
            with contextlib.suppress(BrokenPipeError):
                while unsent:
                    unsent = unsent[stdin.write(unsent) :]
            # A wrapper script, or a module that Node preloads, may print lines of its own.
            line = next((line for line in stdout if line.startswith((b'{"url":', b'{"error":'))), None)
        if line is None:
            self.close()
            how = f"ended with status {self._process.returncode} before it was ready"
            raise RollpoolError("ENV_LOAD_FAILED", f"The rollpool command {how}. Its message is on stderr.")
        answer = json.loads(line)
        if "error" in answer:
            raise RollpoolError(answer["error"]["code"], answer["error"]["message"])
        self.info = answer["info"]
        return str(answer["url"])

    def check_running(self) -> None:
        """Once the pool has ended, its port may be anyone's."""
        if self.is_owned_here and (status := self._process.poll()) is not None:
            raise RollpoolError("HOST_UNAVAILABLE", f"The pool has ended, with status {status}. Load it again.")

    def close(self) -> None:
        """Returns once the workers have ended. In a forked child it does nothing."""
        self._end()


def _end(process: subprocess.Popen[bytes], owner_pid: int, token_var: str) -> None:
    if owner_pid != os.getpid():
        return
    os.environ.pop(token_var, None)
    assert process.stdin
    # A second line ends the pool even if another process has come by a copy of the pipe.
    with contextlib.suppress(OSError), process.stdin:
        if process.poll() is None:
            process.stdin.write(b"\n")
    try:
        process.wait(CLOSE_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _let_go_after_fork() -> None:
    """A child that kept the pipe open would keep the pool running after its owner was killed."""
    for pool in _pools:
        if pool._process.stdin:
            pool._process.stdin.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_after_fork)
