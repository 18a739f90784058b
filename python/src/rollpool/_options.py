"""The library's options, in snake case. The host checks them."""

from collections.abc import Mapping, Sequence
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


class BatchOptions(CallOptions, Inflight, total=False):
    rollouts_per_example: int
    max_off_policy_steps: int
    drop_zero_advantage: bool
    max_unusable_groups: int
    shuffle_seed: int
    policy_version: int
    position: Mapping[str, Any] | None


class RunOptions(CallOptions, Inflight, total=False):
    pass_threshold: float
    deadline_ms: float
    max_cost_usd: float


class Selection(TypedDict, total=False):
    split: Literal["train", "eval"]
    shuffle: bool
    shuffle_seed: int
    num_examples: int


class EvaluateOptions(RunOptions, Selection, total=False):
    rollouts_per_example: int
    order: Literal["row", "finish"]
