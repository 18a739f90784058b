import asyncio
import json

import pytest
from rollpool import AsyncClient, Client, Model, RollpoolError

OPTIONS = {"model": "baseline", "batch_size": 8, "rollouts_per_example": 2, "max_off_policy_steps": 0}


@pytest.fixture
def mixed(serve):
    return serve("conformance/mixed.mjs", {"a": {"rows": 4}, "b": {"rows": 4}}).url


def tasks_of(batch):
    return sorted(one["prompt"][0]["content"] for one in batch["rollouts"] if one["rollout_index"] == 0)


def test_a_feed_is_steered_before_and_while_it_runs_and_a_refusal_does_not_end_it(mixed):
    with Client(mixed) as client:
        with client.batches(**OPTIONS) as feed:
            feed.steer(ratios={"a": 3})
            first = next(feed)
            assert tasks_of(first) == ["a0", "a1", "a2", "b0"]
            with pytest.raises(RollpoolError, match="no source of the feed"):
                feed.steer(ratios={"c": 1})
            with pytest.raises(RollpoolError, match="list of tasks"):
                feed.steer(retire="a/1")
            feed.steer(ratios={"b": 0}, retire=[first["rollouts"][0], "a/1"])
            saved = json.loads(json.dumps(feed.position))
            assert tasks_of(next(feed)) == ["a2", "a2", "a3", "a3"]
        with pytest.raises(RollpoolError, match="has ended"):
            feed.steer(ratios={"b": 1})
        with client.batches(**OPTIONS, position=saved) as restored:
            assert tasks_of(next(restored)) == ["a2", "a2", "a3", "a3"]


def test_an_async_feed_is_steered(mixed):
    async def main():
        async with AsyncClient(mixed) as client, client.batches(**OPTIONS) as feed:
            await anext(feed)
            await feed.steer(sampling_args={"temperature": 0.5}, ratios={"a": 0})
            with pytest.raises(RollpoolError, match="scripted policy"):
                await feed.steer(model="other")
            return feed.position, await anext(feed)

    position, batch = asyncio.run(main())
    assert position["steering"]["sampling_args"] == {"temperature": 0.5}
    assert tasks_of(batch) == ["b0", "b1", "b2", "b3"]


def test_a_steered_name_is_what_the_server_is_asked_for(scripted, model):
    with Client(scripted) as client, client.batches(**{**OPTIONS, "model": Model("base", model.url)}) as feed:
        next(feed)
        feed.steer(model="step-1")
        next(feed)
    assert model.names == ["base"] * 8 + ["step-1"] * 8


def test_tasks_rest_and_passes_are_reseeded(mixed):
    options = {**OPTIONS, "batch_size": 16, "rest_tasks": {"after_groups": 1}, "reseed_each_pass": True}
    with Client(mixed) as client, client.batches(**options) as feed, pytest.warns(UserWarning, match="RESEED_UNUSED"):
        seeds = {one["seed"] for _ in range(2) for one in next(feed)["rollouts"]}
    assert len(seeds) == 16
    assert feed.position["resting"]["after_groups"] == 1
    assert feed.position["sources"]["a"]["drawn"] > 8


def test_a_feed_warns_of_groups_of_one_and_names_the_tasks_that_went_stale(mixed):
    with Client(mixed) as client, client.batches(model="baseline", batch_size=2, max_off_policy_steps=1) as feed:
        with pytest.warns(UserWarning, match="GROUPS_OF_ONE"):
            next(feed)
        feed.set_policy_version(5)
        dropped = next(feed)["dropped"]
    assert dropped["stale"] == 2
    assert [(task["source"], task["runs_again"]) for task in dropped["tasks"]] == [("a", True), ("b", True)]
