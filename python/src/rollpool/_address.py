"""Reaches a host, and gives each way of failing to a code."""

import json
import os
import re
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import SplitResult, urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ._errors import RollpoolError

TOKEN_VAR = "ROLLPOOL_TOKEN"
OPEN_TIMEOUT_S = 10
MESSAGE_TOO_BIG = 1009


def split_url(url: str, name: str) -> SplitResult:
    """The error does not repeat the URL, which may hold a key."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    except (ValueError, AttributeError):
        pass
    raise RollpoolError("INVALID_OPTIONS", f"{name} must be an http or https URL, such as http://127.0.0.1:8000.")


def http_connection(parts: SplitResult, timeout_s: float | None) -> HTTPConnection:
    """It follows no redirect, so a key goes only where it was meant to."""
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    return kind(parts.hostname or "", parts.port or kind.default_port, timeout=timeout_s)


def check_header(value: str, name: str) -> str:
    if not re.fullmatch(r"[\t\x20-\x7e]*", value):
        raise RollpoolError("INVALID_OPTIONS", f"{name} has a character that a header cannot hold.")
    return value


def encode(message: object) -> str:
    try:
        return json.dumps(message, allow_nan=False, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise RollpoolError("NOT_JSON", f"Only JSON data can be sent to a host: {error}.") from error


def _plain(value: Any) -> object:
    # NumPy's and PyTorch's numbers and arrays.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not JSON")


@dataclass(frozen=True)
class Address:
    """Holds the name of the token's variable and not the token, so that it is safe to pickle and print."""

    url: str
    token_var: str = TOKEN_VAR

    def __post_init__(self) -> None:
        parts = split_url(self.url, "The host's URL")
        if parts.username is not None or parts.query or parts.fragment:
            raise RollpoolError("INVALID_OPTIONS", f"The host's URL takes no login or query. Use {self.token_var}.")

    def open(self, path: str) -> ClientConnection:
        """Its own thread answers pings, however long the caller is busy."""
        parts = urlsplit(self.url.rstrip("/") + path)
        try:
            return connect(
                parts._replace(scheme=parts.scheme.replace("http", "ws")).geturl(),
                additional_headers=self._headers(),
                open_timeout=OPEN_TIMEOUT_S,
                ping_timeout=120,
                close_timeout=1,
                compression=None,
                max_size=None,
                proxy=None,
            ).__enter__()
        except InvalidStatus as error:
            raise self._refusal(error.response.status_code, bytes(error.response.body)) from None
        except (OSError, WebSocketException) as error:
            raise self.lost(error) from error

    def controls(self) -> dict[str, Any]:
        """How each source is stepped. An environment that is no group has the one source ""."""
        return dict(self._schema()["controls"])

    def ratios(self) -> dict[str, float] | None:
        """Each source's ratio, which is none unless the environment is a group. A host of release 0.1.0 does not say."""
        ratios: dict[str, float] | None = self._schema().get("ratios")
        return ratios

    def _schema(self) -> dict[str, Any]:
        parts = urlsplit(self.url)
        connection = http_connection(parts, OPEN_TIMEOUT_S)
        try:
            connection.request("GET", parts.path.rstrip("/") + "/schema", headers=self._headers())
            response = connection.getresponse()
            body = response.read()
        except (OSError, HTTPException) as error:
            raise self.lost(error) from error
        finally:
            connection.close()
        try:
            schema = json.loads(body)
            return {**schema, "controls": dict(schema["controls"])}
        except (ValueError, KeyError, TypeError):
            raise self._refusal(response.status, body) from None

    def lost(self, error: Exception) -> RollpoolError:
        if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == MESSAGE_TOO_BIG:
            return RollpoolError(
                "LIMIT_EXCEEDED", "A request is over the host's --max-message-bytes. Send less at once."
            )
        return RollpoolError("HOST_UNAVAILABLE", f"The host at {self.url} is not answering: {error}")

    def _token(self) -> str:
        return os.environ.get(self.token_var, "").strip()

    def _headers(self) -> dict[str, str]:
        token = check_header(self._token(), "The token")
        return {"Authorization": f"Bearer {token}"} if token else {}

    def _refusal(self, status: int, body: bytes) -> RollpoolError:
        try:
            said = str(json.loads(body)["error"]["message"])
        except (ValueError, KeyError, TypeError):
            said = "Is it a rollpool host?"
        advice = f" Put its token in {self.token_var}." if status == 401 else ""
        code = "HOST_UNAVAILABLE" if status >= 500 else "HOST_REFUSED"
        return RollpoolError(code, f"The host at {self.url} answered HTTP {status}. {said}{advice}")


@dataclass(frozen=True)
class OwnAddress(Address):
    """An owner keeps its pool's token, whatever becomes of its variables. This one is never pickled."""

    token: str = field(default="", repr=False)

    def _token(self) -> str:
        return self.token
