"""Train on and evaluate with environments that rollpool hosts."""

from ._async_client import AsyncClient, AsyncStream
from ._client import Client
from ._environment import environment_factory
from ._errors import RollpoolError
from ._fail_together import fail_together
from ._feed import AsyncFeed, Feed
from ._load import load, load_async
from ._model import Model
from ._rewards import episode_reward, reward_func
from ._rows import trainer_rows
from ._samples import to_samples
from ._verifiers import load_environment

__all__ = [
    "AsyncClient",
    "AsyncFeed",
    "AsyncStream",
    "Client",
    "Feed",
    "Model",
    "RollpoolError",
    "environment_factory",
    "episode_reward",
    "fail_together",
    "load",
    "load_async",
    "load_environment",
    "reward_func",
    "to_samples",
    "trainer_rows",
]
