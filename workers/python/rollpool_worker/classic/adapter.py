"""The calls that the worker makes for each rollout: play or adopt, then score, then release."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import verifiers as vf

from ..adapter import Adapter
from ..channel import Call
from ..errors import Refusal
from ..json_view import to_columns, to_json
from ..rows import OWN_COLUMNS, Row, Split, view_of
from . import endings, given, rubrics, saved
from .math_rubric import supervise_math_rubrics
from .messages import to_chat
from .policy import Policy
from .signatures import remember_signatures


class Rollout(NamedTuple):
    # In an EnvGroup, this is the member that the row belongs to.
    env: Any
    state: Any


def is_classic(loaded: Any) -> bool:
    return isinstance(loaded, vf.Environment)


class ClassicAdapter(Adapter):
    def __init__(self, env: Any, name: str, args: dict[str, Any]) -> None:
        for member in _all_environments(env):
            _refuse_unsupported(member)
        splits = {}
        if env.eval_dataset is not None or env.eval_dataset_source is not None:
            splits["eval"] = Split(env.get_eval_dataset, _view_of)
        if env.dataset is not None or env.dataset_source is not None:
            splits["train"] = Split(env.get_dataset, _view_of)
        super().__init__(splits)
        env.env_id = env.env_id or name
        env.env_args = env.env_args or args
        self._env = env
        self._rollouts: dict[int, Rollout] = {}
        self._playing: dict[int, Any] = {}
        rubrics.notice_failures()
        for rubric in rubrics.all_rubrics(env.rubric):
            rubrics.use_own_score_rollout(rubric)
        supervise_math_rubrics(rubrics.all_rubrics(env.rubric))
        endings.notice_stray_timeouts()
        remember_signatures()

    def describe(self) -> dict[str, Any]:
        sampling = {key: value for key, value in self._env.sampling_args.items() if key != "n" and value is not None}
        return {
            "kind": "verifiers",
            "sampling": to_json(sampling),
            "max_turns": max(getattr(env, "max_turns", None) or 0 for env in _all_environments(self._env)),
            "metrics": rubrics.metric_names(self._env.rubric),
            "weights": rubrics.metric_weights(self._env.rubric),
            "scores_groups": rubrics.needs_whole_group(self._env.rubric),
        }

    async def play(
        self, call: Call, rollout: int, row: Row, model: str, sampling: dict[str, Any], columns: list[str]
    ) -> dict[str, Any]:
        env, inputs = self._route(row)
        # Under verifiers, an environment can count on this key.
        sampling = {"extra_body": {}, **sampling}
        policy = Policy(call.ask, model, sampling)
        self._playing[rollout] = asyncio.current_task()
        state: Any = None
        try:
            with rubrics.raising_failures():
                state = await env.rollout(inputs, policy, model, copy.deepcopy(sampling))
        finally:
            # Even after a failure, the rubric's clean-up may have something to release, such as a sandbox.
            if state is not None or policy.state is not None:
                self._rollouts[rollout] = Rollout(env, policy.state if state is None else state)
            policy.end()
            del self._playing[rollout]
        stop_condition = endings.stop_condition(env, state)
        completion = state.get("completion") or []
        if isinstance(completion, str):
            completion = [{"role": "assistant", "content": completion}]
        prompt = to_chat(state["prompt"])
        changed = {}
        if not given.keeps_no_state(env):
            changed = saved.changed_inputs(await env.init_state(inputs, policy, model), state)
        return {
            "stop_condition": stop_condition,
            "prompt": prompt,
            "completion": policy.to_chat(completion, len(prompt)),
            "step_rewards": policy.step_rewards(state),
            "changed": changed,
            "columns": _read_columns(state, columns),
        }

    async def adopt(
        self, call: Call, rollout: int, row: Row, model: str, transcript: dict[str, Any], saved_state: Row | None
    ) -> None:
        """Takes over a rollout that was played elsewhere. One that is being scored again has a `saved_state`."""
        env, inputs = self._route(row)
        inputs.setdefault("prompt", transcript["prompt"])
        if saved_state is None and not given.keeps_no_state(env):
            with rubrics.raising_failures():
                state = await given.state_from_replies(env, inputs, model, transcript["completion"])
        else:
            state = await given.state_from_transcript(env, inputs, model, transcript)
            state["stop_condition"] = transcript["stop_condition"]
            if saved_state is not None and not given.keeps_no_state(env):
                state = saved.WatchedState(state, saved_state, given.has_every_step(transcript))
        self._rollouts[rollout] = Rollout(env, state)
        endings.stop_condition(env, state)

    async def score(self, call: Call, rollouts: list[int], columns: list[str]) -> list[dict[str, Any]]:
        members = [self._rollouts[rollout] for rollout in rollouts]
        if any(member.env is not members[0].env for member in members):
            raise Refusal("INVALID_INPUT", "The inputs of one group must belong to one member of the EnvGroup.")
        states = [member.state for member in members]
        reports = await rubrics.score(members[0].env, states)
        for report, state in zip(reports, states):
            report["missing_keys"] = list(getattr(state, "missing_keys", []))
            report["columns"] = _read_columns(state, columns)
        return reports

    async def release(self, call: Call, rollout: int) -> None:
        if rollout in self._playing:
            # It has been cancelled, and is running the environment's own clean-up.
            await asyncio.wait([self._playing[rollout]])
        released = self._rollouts.pop(rollout, None)
        if released:
            await released.env.rubric.cleanup(released.state)

    async def close(self, call: Call) -> None:
        for env in _all_environments(self._env):
            tear_down = env._teardown
            # verifiers would run it again as the process exits.
            env._teardown = _do_nothing
            await tear_down()

    def _route(self, view: Row) -> tuple[Any, Row]:
        """Returns the environment that plays a row, and the row as that environment takes it."""
        env = self._env
        inputs = self.original_row(view) or _inputs_from(view)
        while isinstance(env, vf.EnvGroup):
            name, inputs, _ = env._route_child_input(inputs)
            env = env.get_env_for_name(name)
        return env, inputs


async def _do_nothing() -> None:
    pass


def _all_environments(env: Any) -> Iterator[Any]:
    yield env
    for member in env.envs if isinstance(env, vf.EnvGroup) else []:
        yield from _all_environments(member)


def _refuse_unsupported(env: Any) -> None:
    if env.message_type != "chat":
        raise Refusal("INVALID_ENV", 'rollpool calls chat APIs, and this environment has message_type "completion".')
    if isinstance(env, vf.EnvGroup):
        return
    # rollpool calls `rollout` and then the rubric, so whatever these add, such as the rewards, would be lost.
    for method in ("run_group", "_run_group_states"):
        if getattr(type(env), method) is not getattr(vf.Environment, method):
            why = (
                f"{type(env).__name__} plays and scores groups in its own {method}, as verifiers' v1 API does. "
                "rollpool runs classic environments, whose rewards come from their rubric."
            )
            raise Refusal("INVALID_ENV", why)


def _view_of(row: Row, position: int) -> Row:
    prompt = row.get("prompt")
    return view_of({**row, "prompt": prompt and to_chat(prompt)}, position)


def _inputs_from(view: Row) -> Row:
    """A caller's row has its other columns in `info`. A reward may ask for them either there or by name."""
    # verifiers reads a `task` as the whole of the input.
    columns = {key: value for key, value in view["info"].items() if key not in (*OWN_COLUMNS, "task")}
    inputs = {**columns, **{key: view[key] for key in OWN_COLUMNS if view.get(key) is not None}}
    prompt = view.get("prompt") or view.get("question")
    return {**inputs, "prompt": to_chat(prompt)} if prompt else inputs


def _read_columns(state: Any, names: list[str]) -> dict[str, Any]:
    known = {**state.get("input", {}), **state} if names else {}
    return to_columns({name: known[name] for name in names if name in known})
