"""verifiers' own `evaluate` and `generate`, with its saving, resuming and callbacks, over groups that a pool runs."""

import asyncio
import functools
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

import verifiers as vf
from verifiers.utils.async_utils import maybe_retry
from verifiers.utils.save_utils import state_to_output

from .._async_client import AsyncClient
from .._client import Client, Record
from .._errors import RollpoolError, log
from .._options import CallOptions, Selection
from .failures import leave_failures_out_of_pass_rates
from .policy import Policy, check_client, resolved
from .rows import to_dataset, to_row
from .sampling import nest_extra_body
from .states import OUTPUT_COLUMNS, to_state, worker_columns

# The harness's client has its own retries and time limit, which the pool's would only multiply or cut short.
CLIENT_DECIDES: CallOptions = {"max_model_retries": 0, "request_timeout_ms": 2**31 - 1}
# Setting one of these here would change no worker.
WORKER_SETTINGS = frozenset(
    {"score_rollouts", "max_turns", "timeout_seconds", "system_prompt", "few_shot", "parser", "rubric", "tool_defs"}
)
LOCAL_SETTINGS = frozenset({"max_seq_len", "pass_threshold", "sampling_args", "concurrency"})


def _refuse(what: str) -> NoReturn:
    advice = "Do that in the environment's own load_environment."
    raise RollpoolError("INVALID_OPTIONS", f"{what} cannot be used here, since the environment is in workers. {advice}")


class _WorkersRubric(vf.Rubric):
    """`vf.EnvGroup` needs a rubric to be there. An empty one would score everything 0."""

    async def score_rollout(self, *_: object, **__: object) -> NoReturn:
        _refuse("rubric.score_rollout")

    async def score_group(self, *_: object, **__: object) -> NoReturn:
        _refuse("rubric.score_group")

    def add_reward_func(self, *_: object, **__: object) -> NoReturn:
        _refuse("rubric.add_reward_func")

    def add_metric(self, *_: object, **__: object) -> NoReturn:
        _refuse("rubric.add_metric")


class PooledEnvironment(vf.Environment):
    """The base class's constructor is not run: it wants the datasets, and takes over the process's signals."""

    rubric = _WorkersRubric()

    def __init__(self, client: Client, env_id: str, env_args: Record, call_options: CallOptions) -> None:
        leave_failures_out_of_pass_rates()
        assert client._pool
        self._client = client
        self._async_client = AsyncClient(client.url, token_var=client.token_var)
        self._async_client._pool = client._pool
        self._call_options: CallOptions = {**CLIENT_DECIDES, **call_options}
        self._has_sources = bool(client._pool.info["sources"])
        # Only a verifiers environment has these in its state, and nobody asked for them.
        self._warned = set(OUTPUT_COLUMNS)
        self.logger = logging.getLogger("verifiers.rollpool")
        self.env_id = env_id
        self.env_args = env_args
        self.sampling_args = {"n": 1, "extra_body": {}, **nest_extra_body(client._pool.info["sampling_args"], {})}
        # In verifiers it is `generate` that adds the environment's arguments, so the pool must not. Null removes one.
        self._without_defaults = dict.fromkeys(client._pool.info["sampling_args"])
        self.pass_threshold = 0.5
        self.max_seq_len: int | None = None
        self.max_workers = 512
        self.env_client = None

    @functools.cached_property
    def dataset(self) -> Any:
        try:
            return self._fetch({"split": "train"})
        except RollpoolError as error:
            if error.code == "DATASET_EMPTY" and "no training dataset" in error.message:
                return None
            raise

    @functools.cached_property
    def eval_dataset(self) -> Any:
        return self._fetch({"split": "eval"})

    def build_dataset(self) -> Any:
        return self.dataset

    def build_eval_dataset(self) -> Any:
        return self.eval_dataset

    def _fetch(self, selection: Selection) -> Any:
        return to_dataset(self._client.get_dataset(**selection))

    def _get_eval_inputs(self, num_examples: int = -1, rollouts_per_example: int = 1, **order: Any) -> Any:
        """A few rows from the start do not need the whole dataset here."""
        if num_examples <= 0 or order.get("shuffle") or "eval_dataset" in vars(self):
            return super()._get_eval_inputs(num_examples, rollouts_per_example, **order)
        return self._fetch({"num_examples": num_examples}).repeat(max(1, rollouts_per_example)).to_list()

    @functools.wraps(vf.Environment.generate)
    async def generate(self, inputs: Any, client: Any, *args: Any, **kwargs: Any) -> Any:
        # Otherwise each group would raise, and asyncio would log all but the first.
        check_client(client)
        results = await super().generate(inputs, client, *args, **kwargs)
        if results["outputs"] and all(output["reward"] is None for output in results["outputs"]):
            results["metadata"]["avg_reward"] = None
        return results

    async def run_rollout(
        self,
        input: Mapping[str, Any],
        client: Any,
        model: str,
        sampling_args: Record | None,
        max_retries: int = 0,
        state_columns: list[str] | None = None,
        env_client: Any = None,
    ) -> Any:
        """One rollout, scored alone."""
        [output] = await self.run_group([input], client, model, sampling_args, max_retries, state_columns, env_client)
        return output

    async def run_group(
        self,
        group_inputs: Sequence[Mapping[str, Any]],
        client: Any,
        model: str,
        sampling_args: Record | None,
        max_retries: int = 0,
        state_columns: list[str] | None = None,
        env_client: Any = None,
        **kwargs: object,
    ) -> list[Any]:
        """One rollout for each input, scored together. One that failed has an `error`, and None as its reward."""
        if env_client is not None:
            raise RollpoolError("INVALID_OPTIONS", "env_client cannot be used, since the pool runs the rollouts.")
        for name in kwargs:
            warnings.warn(f"run_group ignores {name}.", stacklevel=2)
        columns = list(state_columns or [])
        async with resolved(client) as own_client:
            run = maybe_retry(self._run_states, max_retries=max_retries)
            states = await run(group_inputs, own_client, model, sampling_args or {}, columns)
        return [state_to_output(state, columns) for state in states]

    async def _run_states(
        self, inputs: Sequence[Mapping[str, Any]], client: Any, model: str, sampling_args: Record, columns: list[str]
    ) -> list[Any]:
        rows = [to_row(one, self._has_sources) for one in inputs]
        policy = Policy(client, model, sampling_args, rows, self.max_seq_len)
        options = {
            **self._call_options,
            "inputs": rows,
            "model": policy,
            "sampling_args": {**self._without_defaults, **sampling_args},
            "state_columns": worker_columns(columns),
        }
        results = await policy.serve(self._async_client._call("run_group", options))
        for result in results:
            self._report(result)
        return [to_state(one, result, policy) for one, result in zip(inputs, results, strict=True)]

    def _report(self, result: Record) -> None:
        """verifiers' outputs have no place for warnings, and its harnesses are used to errors in the log."""
        if error := result["error"]:
            log.warning("A rollout of example %s failed, and has no reward: %s", result["example_id"], error["message"])
        for warning in result["warnings"]:
            if warning["name"] not in self._warned:
                self._warned.add(warning["name"])
                log.warning("%s: %s", warning["name"], warning["message"])

    async def rollout(self, *_: object, **__: object) -> NoReturn:
        raise RollpoolError("INVALID_OPTIONS", "rollout gives a live state, which stays in a worker. Use run_rollout.")

    def add_rubric(self, rubric: object) -> NoReturn:
        _refuse("add_rubric")

    def set_kwargs(self, **kwargs: object) -> None:
        if unknown := sorted(kwargs.keys() - LOCAL_SETTINGS - WORKER_SETTINGS):
            _refuse(f"Setting {unknown[0]}")
        super().set_kwargs(**kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        # `vf.EnvGroup` turns scoring on in each of its members.
        if name in WORKER_SETTINGS and not (name == "score_rollouts" and value is True):
            _refuse(f"Setting {name}")
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"The environment is in workers, so its {name} cannot be read here.", name=name)

    async def start_server(
        self, address: str | None = None, extra_env_kwargs: Record | None = None, *args: object, **kwargs: object
    ) -> None:
        """The pool is already running."""
        self.set_kwargs(**(extra_env_kwargs or {}))
        if ignored := [*(["address"] if address else []), *(["num_workers"] if args else []), *kwargs]:
            advice = "Give pool_options to load_environment."
            warnings.warn(f"start_server ignores {', '.join(ignored)}: the pool is running. {advice}", stacklevel=2)

    async def stop_server(self) -> None:
        """A harness may go on using its environment after this, so the pool runs until `close`."""

    def close(self) -> None:
        """Cancels whatever is running, and ends the pool."""
        self._async_client._close()
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)
