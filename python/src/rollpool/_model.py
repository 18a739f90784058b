"""A model, and the calls to it that a host hands back to this process."""

import contextlib
import errno
import json
import os
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.parse import parse_qsl

from ._address import check_header, http_connection, split_url
from ._errors import RollpoolError

KEY_VAR = "OPENAI_API_KEY"
CONNECT_TIMEOUT_S = 30
MAX_REPLY_BYTES = 2**26
# Anything shorter is a placeholder such as "EMPTY", and replacing it would only garble errors.
MIN_SECRET_LENGTH = 8


def _default_base_url() -> str:
    return os.environ.get("OPENAI_BASE_URL", "").strip() or "https://api.openai.com/v1"


Exchange = dict[str, Any]


class Relayed(ABC):
    """A model whose calls this process can make for a host."""

    @abstractmethod
    def _for_host(self, is_own: bool) -> dict[str, object]:
        """How a call's arguments name it. `is_own` says that this process started the host."""

    @abstractmethod
    def _start(self, body: str, finish: Callable[[Exchange], None]) -> Callable[[], object]:
        """Starts one request without blocking, and returns what cancels it. Any thread may call either."""


@dataclass(frozen=True)
class Model(Relayed):
    """A model behind an OpenAI-compatible server. Its key and headers go only there, and to a pool that `load` gave."""

    name: str
    base_url: str = field(default_factory=_default_base_url, repr=False)
    _: KW_ONLY
    api_key: str | None = field(default=None, repr=False)
    api_key_var: str = KEY_VAR
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    price: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if split_url(self.base_url, "base_url").username is not None:
            raise RollpoolError("INVALID_OPTIONS", "base_url takes no login. Give an Authorization header instead.")
        for value in [self._key(), *self.headers, *self.headers.values()]:
            check_header(value, "A model's key or header")

    def _key(self) -> str:
        if self.api_key is None and self.api_key_var != KEY_VAR and not os.environ.get(self.api_key_var):
            raise RollpoolError("INVALID_OPTIONS", "The variable that api_key_var names is not set.")
        return (os.environ.get(self.api_key_var, "") if self.api_key is None else self.api_key).strip()

    def _for_host(self, is_own: bool) -> dict[str, object]:
        parts = split_url(self.base_url, "base_url")
        address = parts._replace(query="", fragment="").geturl()
        model: dict[str, object] = {"name": self.name, "base_url": address, "relay": bool(self.headers or parts.query)}
        if is_own:
            credentials = {"api_key": self._key(), "headers": dict(self.headers)}
            model = {"name": self.name, "base_url": self.base_url, "credentials": credentials}
        # A host of release 0.1.0 refuses a key that it does not know, so a price is sent only if there is one.
        return model if self.price is None else {**model, "price": self.price}

    def _start(self, body: str, finish: Callable[[Exchange], None]) -> Callable[[], object]:
        call = ModelCall(self, body)
        threading.Thread(target=lambda: finish(call.perform()), name="rollpool model", daemon=True).start()
        return call.cancel


class ModelCall:
    """One request, tried once: the host counts the retries."""

    def __init__(self, model: Model, body: str) -> None:
        self._model = model
        self._body = body
        self._parts = split_url(model.base_url, "base_url")
        self._connection = http_connection(self._parts, CONNECT_TIMEOUT_S)
        self._socket: socket.socket | None = None
        self._cancelled = False

    def cancel(self) -> None:
        """Hangs up, so that the server stops generating."""
        self._cancelled = True
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def perform(self) -> dict[str, Any]:
        """What came of it, in the host's terms. Never raises."""
        try:
            return self._post()
        except (OSError, HTTPException) as error:
            code = errno.errorcode.get(getattr(error, "errno", None) or 0)
            return {"kind": "unreachable", "code": code, "message": self._hide(str(error))}
        except Exception as error:  # noqa: BLE001 - the host waits for an answer, whatever went wrong.
            return {"kind": "threw", "code": "MODEL_ERROR", "message": f"The call raised {type(error).__name__}."}
        finally:
            self._connection.close()

    def _post(self) -> dict[str, Any]:
        key, parts, connection = self._model._key(), self._parts, self._connection
        headers = {"content-type": "application/json", **({"authorization": f"Bearer {key}"} if key else {})}
        headers.update({name.lower(): value for name, value in self._model.headers.items()})
        path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        connection.connect()
        self._socket = connection.sock
        if self._cancelled:
            return {"kind": "threw", "code": "CANCELLED", "message": "The call was cancelled."}
        # The rollout's time limit is the host's to keep.
        connection.sock.settimeout(None)
        connection.request("POST", f"{path}?{parts.query}" if parts.query else path, self._body.encode(), headers)
        response = connection.getresponse()
        raw = response.read(MAX_REPLY_BYTES + 1)
        if len(raw) > MAX_REPLY_BYTES:
            return {"kind": "threw", "code": "LIMIT_EXCEEDED", "message": "The model's reply is over 64 MiB."}
        body = raw.decode(errors="replace")
        wanted = ("content-type", "retry-after", "retry-after-ms", "location")
        kept = {name: self._hide(value) for name in wanted if (value := response.getheader(name))}
        hidden = self._hide(body)
        # A placeholder key may be a plain word, and what a model wrote must reach the rubric as it is.
        if hidden != body and response.status == 200 and _is_completion(body):
            hidden = body
        return {"kind": "reply", "status": response.status, "headers": kept, "body": hidden}

    def _hide(self, text: str) -> str:
        """Servers echo keys in their errors, also inside a 200."""
        headers = self._model.headers
        named = [*headers.items(), *parse_qsl(self._parts.query)]
        hints = ("key", "token", "secret", "auth", "cookie", "sig")
        values = [value.split(" ")[-1] for name, value in named if any(hint in name.lower() for hint in hints)]
        for secret in [self._model._key(), *values]:
            if len(secret) >= MIN_SECRET_LENGTH:
                for spelling in (secret, json.dumps(secret)[1:-1].replace("/", "\\/")):
                    text = text.replace(spelling, "[redacted]")
        return text


def _is_completion(body: str) -> bool:
    try:
        reply = json.loads(body)
        choice = reply["choices"][0]
        return bool(choice["message"]) and not reply.get("error") and not choice.get("error")
    except (ValueError, LookupError, TypeError):
        return False
