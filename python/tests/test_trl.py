"""What TRL's GRPOTrainer does with an environment, step by step. examples/trl runs the real one."""

import asyncio
import functools
import inspect
import json
import pickle
from collections import Counter

import pytest
from rollpool import RollpoolError, environment_factory, episode_reward, fail_together, reward_func, trainer_rows

PROMPT = [{"role": "user", "content": "Play."}]


def tools_of(environment):
    return [name for name, _ in inspect.getmembers(environment, inspect.ismethod) if name[0] != "_" and name != "reset"]


def reward_of(environment, last_words="done"):
    return episode_reward(completions=[[{"role": "assistant", "content": last_words}]], environments=[environment])[0]


def test_a_factory_pickles_and_its_tools_are_documented_methods(serve):
    url = serve("catch").url
    environment = pickle.loads(pickle.dumps(environment_factory(url)))()
    assert tools_of(environment) == ["move", "stay"]
    assert list(inspect.signature(environment.move).parameters) == ["direction"]
    assert "Args:\n    direction:" in environment.move.__doc__
    assert (environment.reward, environment.done) == (None, False)

    for column, reward in [(3, 1), (1, 0)]:
        opening = environment.reset(prompt=PROMPT, ball_column=column, image=object())
        assert opening.startswith("\n\n") and f"column {column}." in opening
        with pytest.raises(ValueError, match="direction"):
            environment.move(direction="up")
        assert all(isinstance(environment.stay(), str) for _ in range(9))
        with pytest.raises(RollpoolError, match="over"):
            environment.stay()
        assert reward_of(environment) == reward


def test_a_group_shares_its_task_and_a_text_game_has_one_tool(serve):
    url = serve("wordle").url
    factory, rows = environment_factory(url), trainer_rows(url, num_examples=2)

    def play(row):
        environment = factory()
        environment.reset(**row)
        said = [environment.send(message=f"[{word}]") for word in ["crane", "moist", "bulky"]]
        assert reward_of(environment) in (0, 1)
        return said

    assert play(rows[0]) == play(rows[0]) != play(rows[1])
    assert play({**rows[0], "seed": 7}) == play({**rows[1], "seed": 7})


def test_several_hosts_and_a_groups_sources_each_get_a_factory(serve):
    urls = {"kit": serve("conformance/kit.mjs", {"kind": "nested"}).url, "echo": serve("echo").url}
    factories = environment_factory(urls)
    assert set(factories) == {"kit/pair/a", "kit/pair/b", "kit/gym", "kit/wordle", "echo"}
    rows = {row.pop("environment"): row for row in trainer_rows(urls)}
    assert set(rows) == set(factories)
    gym, single = factories["kit/gym"](), factories["kit/pair/a"]()
    gym.reset(**rows["kit/gym"])
    with pytest.raises(RollpoolError, match="only add"):
        gym.act(add=-1)
    assert (gym.act(add=2), reward_of(gym)) == ('{"total": 2}', 1)
    assert (single.reset(**rows["kit/pair/a"]), tools_of(single), reward_of(single)) == (None, [], 1)


def test_a_lost_host_gives_none_and_never_a_fresh_episode(serve):
    host = serve("serve/counter.mjs")
    environment = environment_factory(host.url)()
    environment.reset(prompt=PROMPT)
    assert environment.add(amount=2) == "2"
    host.kill()
    serve("serve/counter.mjs", port=host.port)
    for _ in range(2):
        with pytest.raises(RollpoolError):
            environment.add(amount=1)
    assert reward_of(environment) is None
    environment.reset(prompt=PROMPT)
    assert (environment.add(amount=1), reward_of(environment)) == ("1", 1)


def test_a_full_host_is_waited_for_and_then_refused(serve):
    factory = environment_factory(serve("serve/counter.mjs", {}, "--max-sessions", "1").url, wait_s=0.3)
    first, second = factory(), factory()
    first.reset(prompt=PROMPT)
    with pytest.raises(RollpoolError, match="CAPACITY_REACHED"):
        second.reset(prompt=PROMPT)
    first._close()
    second.reset(prompt=PROMPT)
    assert second.add(amount=1) == "1"


def test_reward_func_scores_a_batch_and_a_failure_is_none(serve):
    host = serve("conformance/scripted.mjs")
    score = pickle.loads(pickle.dumps(reward_func(host.url, wait_s=0)))
    batch = {"prompts": ["a", "b", "c"], "completions": ["x", [{"role": "assistant", "content": "y"}], "x"]}
    columns = {"answer": ["x", "x", "x"], "throwIn": [None, None, "reward"], "trainer_state": object()}
    assert score(**batch, **columns) == [1, 0, None]
    host.kill()
    assert score(**batch, **columns) == [None] * 3


def test_trainer_rows_takes_the_eval_split_only_if_there_is_no_other_and_says_so(serve, caplog):
    url = serve("serve/eval-only.mjs").url
    assert [row["prompt"] for row in trainer_rows(url)] == [PROMPT]
    assert "no training split" in caplog.text
    with pytest.raises(RollpoolError, match="DATASET_EMPTY"):
        trainer_rows(url, split="train")


def test_a_last_action_shows_the_model_no_score(serve):
    environment = environment_factory(serve("serve/eval-only.mjs").url)()
    environment.reset(prompt=PROMPT)
    assert (environment.act(move=1), environment.done) == ("over", True)


def questions_of(rows):
    return [json.loads(row["rollpool_row"])["question"] for row in rows]


def test_trainer_rows_keeps_a_groups_ratios(serve):
    sources = {"a": {"rows": 4}, "b": {"rows": 3, "ratio": 5}, "c": {"heldOut": True}}
    url = serve("conformance/mixed.mjs", sources).url
    rows = trainer_rows(url)
    assert Counter(questions_of(rows)) == {"a0": 1, "a1": 1, "a2": 1, "a3": 1, "b0": 7, "b1": 7, "b2": 6}
    assert all(row["prompt"][0]["content"].startswith(row["environment"]) for row in rows)
    assert Counter(row["environment"] for row in trainer_rows(url, num_examples=12)) == {"a": 2, "b": 10}
    assert questions_of(trainer_rows(url, keep_ratios=False)) == ["a0", "a1", "a2", "a3", "b0", "b1", "b2"]
    assert questions_of(trainer_rows(url, sources=["b"])) == ["b0", "b1", "b2"]
    assert len(trainer_rows(url, split="eval")) == 12
    with pytest.raises(RollpoolError, match="num_examples"):
        trainer_rows(url, num_examples=0)


def test_ratios_that_would_fill_the_memory_are_refused(serve):
    url = serve("conformance/mixed.mjs", {"a": {"ratio": 1e-9}, "b": {}}).url
    with pytest.raises(RollpoolError, match="keep_ratios=False"):
        trainer_rows(url)
    assert len(trainer_rows(url, num_examples=7)) == 7


def test_each_metric_and_each_environments_reward_is_logged(serve):
    url = serve("conformance/mixed.mjs", {"a": {"rows": 2}, "b": {"rows": 1}}).url
    rows, factories = trainer_rows(url, keep_ratios=False), environment_factory(url)
    environments = [factories[row["environment"]]() for row in rows]
    for environment, row in zip(environments, rows, strict=True):
        environment.reset(**row)
    batch = {"prompts": [row["prompt"] for row in rows], "rollpool_row": [row["rollpool_row"] for row in rows]}
    for score in episode_reward, reward_func(url):
        logged = {}

        def log_metric(name, value, logged=logged):
            logged.setdefault(name, []).append(value)

        rewards = score(completions=["2", "no number", "3"], environments=environments, log_metric=log_metric, **batch)
        assert rewards == [2, None, 3]
        assert logged == {
            "rollpool/a/reward": [2],
            "rollpool/a/failed": [0, 1],
            "rollpool/a/metrics/said": [2],
            "rollpool/b/reward": [3],
            "rollpool/b/failed": [0],
            "rollpool/b/metrics/said": [3],
        }


def brevity(completions, **_):
    return [-len(completion) for completion in completions]


async def constant(value, completions, **_):
    return [value] * len(completions)


def test_other_reward_functions_fail_together_with_a_lost_episode(serve):
    factory = environment_factory(serve("serve/counter.mjs").url)
    kept, lost, trainers_own = factory(), factory(), object()
    for environment in kept, lost:
        environment.reset(prompt=PROMPT)
        environment.add(amount=1)
    lost._close()
    functions = pickle.loads(pickle.dumps(fail_together(episode_reward, brevity, functools.partial(constant, 7))))
    assert [function.__name__ for function in functions] == ["episode_reward", "brevity", "constant"]
    hosted, second, third = functions
    batch = {"prompts": [PROMPT] * 3, "completions": ["a", "bb", "ccc"], "environments": [kept, lost, trainers_own]}
    with pytest.raises(RollpoolError, match="order"):
        second(**batch)
    assert hosted(**batch) == [1, None, None]
    assert second(**batch) == [-1, None, -3]
    assert inspect.iscoroutinefunction(third.__call__)
    assert asyncio.run(third(**batch)) == [7, None, 7]
    with pytest.raises(RollpoolError, match="reward model"):
        fail_together(episode_reward, "some/reward-model")
