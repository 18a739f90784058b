from collections.abc import Iterator
from typing import Literal

import verifiers.v1 as vf
from pydantic import Field

from ._listing import list_tasks


class RollpoolData(vf.TaskData):
    """Names a row of the host's dataset. The row itself stays there."""

    key: str
    split: Literal["train", "eval"]
    row: int
    input_hash: str
    source: str | None = None
    timeout_ms: int | None = None
    max_total_tokens: int | None = None
    env_seed: int | None = None


class RollpoolTask(vf.Task[RollpoolData]):
    """prime-rl checks that an episode has its task's key and hash, but sends the host only the task's data.

    So both are fields of that data, which the host gives back.
    """

    @property
    def key(self) -> str:
        return str(self.data.key)

    @property
    def hash(self) -> str:
        return str(self.data.input_hash)


class RollpoolConfig(vf.TasksetConfig):
    address: str = Field(pattern=r"^(tcp|ipc)://.")
    """The host's `--prime-rl` address, which is also the source's `serve.address`."""
    split: Literal["train", "eval"] = "train"
    """Held-out sources are only in "eval"."""
    source: str | None = None
    """Keeps only the tasks of this source of a plan or an `EnvGroup`."""
    timeout_ms: int | None = Field(None, gt=0)
    """The time limit of one rollout. Default an hour."""
    max_total_tokens: int | None = Field(None, gt=0)
    """Ends a rollout, and scores it, once its model calls have used this many tokens."""
    env_seed: int | None = None
    """Changes the seed that each task's rollouts share. Default 0."""
    load_timeout_ms: int = Field(600_000, gt=0)
    """How long to wait for the host to start, and to build its dataset."""


class RollpoolTaskset(vf.Taskset[RollpoolTask, RollpoolConfig]):
    def __init__(self, config: RollpoolConfig) -> None:
        if config.system_prompt is not None or config.task != vf.TaskConfig():
            why = "The host's environment makes the prompts and the rewards"
            raise ValueError(f"{why}, so this taskset takes no system_prompt and no task.")
        super().__init__(config)

    def load(self) -> Iterator[RollpoolTask]:
        config = self.config
        options = config.model_dump(include={"timeout_ms", "max_total_tokens", "env_seed"})
        sources: set[str] = set()
        is_empty = True
        for listed in list_tasks(config.address, config.split, config.load_timeout_ms / 1000):
            source = listed["source"] or ""
            sources.add(source)
            # The sources of a nested group are named "outer/inner".
            if config.source is None or f"{source}/".startswith(f"{config.source}/"):
                is_empty = False
                yield RollpoolTask(RollpoolData(**listed, **options), config.task)
        if is_empty:
            found = ", ".join(sorted(filter(None, sources))) or "none"
            problem = f'The "{config.split}" split has no source "{config.source}". Its sources: {found}.'
            raise ValueError(f'{problem} A held-out source is only in the "eval" split.')
