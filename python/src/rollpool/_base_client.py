"""What the two clients share: the connection, the pool that they may own, and how arguments become a request."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from ._address import TOKEN_VAR, Address, OwnAddress
from ._connection import Connection, Request
from ._errors import RollpoolError
from ._model import Relayed
from ._pool import Pool


class BaseClient:
    def __init__(self, url: str, *, token_var: str = TOKEN_VAR) -> None:
        self._address = Address(url, token_var)
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._pool: Pool | None = None
        self._pid = os.getpid()
        self._closed = False

    @property
    def url(self) -> str:
        return self._address.url

    @property
    def token_var(self) -> str:
        """The name of the variable that holds the host's token."""
        return self._address.token_var

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy owns no pool."""
        return _reopen, (self._address, type(self))

    def _request(self, op: str, given: Mapping[str, Any]) -> Request:
        args = {name: value for name, value in given.items() if value is not None}
        if "client" in args:
            advice = "Give model=rollpool.Model(name, base_url). For verifiers' methods, use rollpool.load_environment."
            raise RollpoolError("INVALID_OPTIONS", f"There is no option client. {advice}")
        models = dict(args.get("models", {}))
        model = args.get("model", "baseline")
        if not all(isinstance(one, Relayed) for one in [*models.values(), *([] if model == "baseline" else [model])]):
            raise RollpoolError("INVALID_OPTIONS", 'A model is rollpool.Model(name, base_url), or else "baseline".')
        # A forked child cannot tell whether the pool still holds its port, so it keeps its keys.
        is_own = self._pool is not None and self._pool.is_owned_here
        if isinstance(args.get("run_dir"), str | os.PathLike) and (run_dir := os.fspath(args["run_dir"])):
            # A pool stays in the directory that it started in. On any other host, run_dir is a name.
            args["run_dir"] = os.path.abspath(run_dir) if self._pool else run_dir
        if "models" in args:
            args["models"] = {role: one._for_host(is_own) for role, one in models.items()}
        if isinstance(model, Relayed):
            args["model"] = model._for_host(is_own)
            models["policy"] = model
        return Request(op, args, models)

    def _connect(self) -> Connection:
        with self._lock:
            if self._closed:
                raise RollpoolError("CLOSED", "The client is closed. Make another.")
            # A forked child has its parent's socket, but not the threads that use it.
            if not self._connection or self._connection.failure or self._pid != os.getpid():
                address = self._address
                if self._pool:
                    self._pool.check_running()
                    address = OwnAddress(self.url, self.token_var, self._pool.token)
                self._connection, self._pid = Connection(address), os.getpid()
            return self._connection

    def _close(self) -> None:
        with self._lock:
            self._closed = True
        try:
            if self._connection and self._pid == os.getpid():
                self._connection.close()
        finally:
            if self._pool:
                self._pool.close()


def _reopen(address: Address, kind: type[BaseClient]) -> BaseClient:
    return kind(address.url, token_var=address.token_var)


def listed(values: Iterable[object]) -> list[object]:
    if isinstance(values, str | Mapping):
        raise RollpoolError("INVALID_INPUT", "Inputs and completions are lists. Put a single one in a list.")
    return list(values)
