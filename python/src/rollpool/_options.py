"""The library's options, in snake case. The host checks them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._model import Model


class CallOptions(TypedDict, total=False):
    model: Model | Literal["baseline"]
    models: Mapping[str, Model]
    price: Mapping[str, float]
    sampling_args: Mapping[str, object]
    timeout_ms: float
    max_model_retries: int
    outage_timeout_ms: float
    request_timeout_ms: float
    max_total_tokens: int
    return_tokens: bool
    requests_per_minute: float
    env_seed: int
    state_columns: Sequence[str]


class Inflight(TypedDict, total=False):
    max_concurrent: int
    min_inflight: int
    initial_inflight: int
    max_inflight: int


class RestOptions(TypedDict, total=False):
    after_groups: int
    passes: int


class FeedChanges(TypedDict, total=False):
    ratios: Mapping[str, float]
    sampling_args: Mapping[str, object]
    model: str
    retire: Iterable[str | int | Mapping[str, Any]]


class BatchOptions(CallOptions, Inflight, total=False):
    rollouts_per_example: int
    max_off_policy_steps: int
    drop_zero_advantage: bool
    max_unusable_groups: int
    shuffle_seed: int
    rest_tasks: bool | RestOptions
    reseed_each_pass: bool
    policy_version: int
    position: Mapping[str, Any] | None
    pass_threshold: float
    run_dir: str | os.PathLike[str] | None
    resume: bool
    accept_changes: bool


class RunOptions(CallOptions, Inflight, total=False):
    pass_threshold: float
    deadline_ms: float
    max_cost_usd: float


class Selection(TypedDict, total=False):
    split: Literal["train", "eval"]
    sources: Sequence[str]
    held_out: bool
    shuffle: bool
    shuffle_seed: int
    num_examples: int


class EvaluateOptions(RunOptions, Selection, total=False):
    ids: Sequence[str | int]
    rollouts_per_example: int
    order: Literal["row", "finish"]


class LoadOptions(TypedDict, total=False):
    num_workers: int
    python: str | os.PathLike[str]
    command: str | os.PathLike[str]
    isolation: Literal["process", "thread"]
    build_dataset: Literal["lazy", "eager"]
    startup_timeout_ms: float
    stall_timeout_ms: float
    max_worker_attempts: int
    max_groups_per_worker: int
    max_worker_memory_mb: int
    limits: Mapping[str, int]
