"""A hosted environment in the shape that TRL's GRPOTrainer takes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, overload

from ._address import TOKEN_VAR, Address
from ._client import Record
from ._errors import RollpoolError, log
from ._rows import host_row, sources_of, text_of, unseen
from ._session import Session
from ._tools import make_method, python_name

MESSAGE = {
    "properties": {"message": {"type": "string", "description": "Your move, written as the instructions say."}},
    "required": ["message"],
}


class HostedEnvironment:
    """Plays one episode after another. TRL offers every public method but `reset` to the model, so there is no other."""

    def __init__(self, factory: "Factory") -> None:
        self._factory = factory
        self._session = Session(factory.address, factory.wait_s)
        self._clear()

    def _clear(self) -> None:
        self.reward: float | None = None
        self.metrics: dict[str, float | None] = {}
        self.done = False
        self.error: RollpoolError | None = None

    def reset(self, /, **row: Any) -> str | None:
        """Starts the row's episode. Returns what the trainer's prompt lacks, such as a game's first board."""
        self._clear()
        request = {"seed": row.pop("seed", None), "row": host_row(row), "source": self._factory.source or None}
        try:
            result = self._session.reset(request)
        except RollpoolError as error:
            self._fail(error)
            # One task's failure must not end a training run. A host that stays away, or a bad row, should.
            if error.code in ("ENV_ERROR", "SANDBOX_FAILED", "TOOL_FAILED", "TIMEOUT") or error.code[:6] == "MODEL_":
                return None
            raise
        return unseen(result["metadata"]["prompt"], row.get("prompt"))

    def _step(self, action: Record) -> Record:
        if self.error:
            raise RollpoolError(self.error.code, self.error.message)
        if self.done:
            raise RollpoolError("NO_EPISODE", "The episode is over. Call no more tools.")
        try:
            result = self._ask("step", action)
        except RollpoolError as error:
            if error.code not in ("INVALID_INPUT", "NOT_JSON", "ACTION_REFUSED"):
                self._fail(error)
            raise
        observation: Record = result["observation"]
        # The host repeats the score there, which is not for the model.
        if "metadata" in result and observation.get("metadata") == result["metadata"]:
            del observation["metadata"]
        return observation

    def _call_tool(self, name: str, arguments: Record) -> str:
        observation = self._step({"type": "call_tool", "tool_name": name, "arguments": arguments})
        if observation["error"]:
            raise ValueError(observation["error"]["message"])
        return text_of(observation["result"])

    def _say(self, action: Record) -> str:
        return str(self._step(action)["text"])

    def _act(self, action: Record) -> str:
        observation = self._step(action)
        shown = observation["value"] if list(observation) == ["value"] else observation
        return shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)

    def _finish(self, last_words: str | None) -> float | None:
        """Ends the episode as it stands. Where moves are made by a tool of ours, words beside it are no move."""
        controls = self._factory.controls
        if not self.done and not self.error:
            reads_words = last_words is not None and (controls["single_step"] or controls["tools"])
            try:
                self._ask("score", {"message": last_words} if reads_words else {})
            except RollpoolError as error:
                self._fail(error)
        return self.reward

    def _ask(self, kind: str, data: Record) -> Record:
        result = self._session.ask(kind, data)
        if result["done"]:
            self.done = True
            self.reward, self.metrics = result["metadata"]["episode_reward"], result["metadata"]["metrics"]
        return result

    def _fail(self, error: RollpoolError) -> None:
        self.error = error
        log.warning("An episode failed, and gets no reward: %s", error)

    def _close(self) -> None:
        self._session.close()


@dataclass(frozen=True)
class Factory:
    """Plain data, so that it pickles. Its class is built when it is called."""

    address: Address
    source: str
    controls: Record
    wait_s: float
    # What a row's `environment` column calls it. The pickles of release 0.1.0 have none.
    name: str = ""

    def __call__(self) -> Any:
        return type("HostedEnvironment", (HostedEnvironment,), _methods(self.controls))(self)


def _methods(controls: Record) -> dict[str, Callable[..., str]]:
    if controls["tools"]:
        tools = [tool["function"] for tool in controls["tools"]]
        methods: dict[str, Callable[..., str]] = {}
        for tool in tools:
            others = {one["name"] for one in tools if one is not tool}
            name = python_name(
                tool["name"], {"reset", "get_reward", "reward", "metrics", "done", "error", *methods, *others}
            )
            methods[name] = make_method(
                name, tool.get("description", ""), tool.get("parameters", {}), _caller(tool["name"])
            )
        return methods
    if controls["single_step"]:
        return {}
    if schema := controls["action_schema"]:
        return {"act": make_method("act", "Takes one action.", _arguments(schema), HostedEnvironment._act)}
    return {"send": make_method("send", "Sends your next move, and gives the reply.", MESSAGE, HostedEnvironment._say)}


def _caller(name: str) -> Callable[[HostedEnvironment, Record], str]:
    return lambda environment, arguments: environment._call_tool(name, arguments)


def _arguments(schema: Record) -> Record:
    """As the host takes an action: an object as it is, and anything else as `action`."""
    options = schema.get("anyOf") or schema.get("oneOf") or [schema]
    if not all(one.get("type") == "object" for one in options):
        return {"properties": {"action": schema}, "required": ["action"]}
    forms: dict[str, list[Record]] = {}
    for one in options:
        for key, form in one.get("properties", {}).items():
            forms.setdefault(key, []).append(form)
    return {
        "properties": {key: every[0] if len(every) == 1 else {"anyOf": every} for key, every in forms.items()},
        "required": [key for key in forms if all(key in one.get("required", []) for one in options)],
    }


@overload
def environment_factory(url: Mapping[str, str], *, token_var: str = ..., wait_s: float = ...) -> dict[str, Factory]: ...
@overload
def environment_factory(url: str, *, token_var: str = ..., wait_s: float = ...) -> Any: ...
def environment_factory(url: str | Mapping[str, str], *, token_var: str = TOKEN_VAR, wait_s: float = 120) -> Any:
    """GRPOTrainer's `environment_factory`: one factory, or a dict of them for several URLs or a group's sources.

    A reset waits up to `wait_s` for a host that is away or full. Give the trainer `episode_reward` too.
    """
    factories = {name: Factory(*found, wait_s, name) for name, found in sources_of(url, token_var).items()}
    return factories[""] if list(factories) == [""] else factories
