import asyncio
import inspect
import os

import pytest
import rollpool
from conftest import FIXTURES
from rollpool import AsyncClient, Client, Model, RollpoolError


def test_it_has_each_method_of_the_sync_client_with_the_same_arguments():
    for name in dir(Client):
        if inspect.isfunction(method := getattr(Client, name)) and name[0] != "_" and name != "close":
            assert inspect.signature(getattr(AsyncClient, name)).parameters == inspect.signature(method).parameters


def test_run_group_evaluate_stream_and_score_on_one_loop_after_another(scripted, model):
    client, policy = AsyncClient(scripted), Model("m", model.url)

    async def first():
        inputs = [{"question": "a", "answer": "a"}, {"question": "b"}]
        group, outputs = await asyncio.gather(client.run_group(inputs, model=policy), client.evaluate(model=policy))
        assert [one["reward"] for one in group] == [1, 0]
        assert (len(outputs["rollouts"]), outputs["metadata"]["avg_reward"]) == (12, 0.5)

    async def second():
        async with client:
            stream = client.stream(model="baseline", num_examples=3)
            assert [group["rollouts"][0]["row"] async for group in stream] == [0, 1, 2]
            assert stream.metadata["num_rollouts"] == 3
            scored = await client.score(await client.get_dataset(num_examples=2), ["q0", "wrong"])
            assert [one["reward"] for one in scored["rollouts"]] == [1, 0]
            with pytest.raises(RollpoolError, match="INVALID_INPUT"):
                await client.run_group([{}], model="baseline")
        with pytest.raises(RollpoolError, match="CLOSED"):
            await client.get_dataset()

    asyncio.run(first())
    asyncio.run(second())


def test_a_feed_takes_versions_and_goes_on_from_a_position(scripted):
    options = {"model": "baseline", "batch_size": 4, "rollouts_per_example": 2, "max_off_policy_steps": 0}

    async def main():
        async with AsyncClient(scripted) as client:
            async with client.batches(**options) as feed:
                for version in range(2):
                    assert [one["policy_version"] for one in (await anext(feed))["rollouts"]] == [version] * 4
                    feed.set_policy_version(version + 1)
            assert [batch async for batch in feed] == []
            async with client.batches(**options, position=feed.position) as restored:
                return await anext(restored)

    batch = asyncio.run(main())
    assert [(one["row"], one["policy_version"]) for one in batch["rollouts"]] == [(4, 2), (4, 2), (5, 2), (5, 2)]


def test_more_calls_than_a_host_takes_at_once_wait_their_turn_and_can_be_cancelled_there(scripted):
    async def main():
        async with AsyncClient(scripted) as client:
            calls = [client.run_group([{"question": str(at)}], model="baseline") for at in range(4300)]
            tasks = [asyncio.create_task(call) for call in calls]
            await asyncio.sleep(0)
            for task in tasks[-100:]:
                task.cancel()
            return await asyncio.gather(*tasks[:-100])

    assert [group[0]["completion"][0]["content"] for group in asyncio.run(main())] == list(map(str, range(4200)))


@pytest.mark.parametrize("waits_for", ["its call", "something else"])
def test_cancelling_a_task_cancels_its_work(model, until, waits_for):
    rows = [{"question": "a"}, {"question": "hang"}]

    async def main():
        async with await rollpool.load_async(FIXTURES / "conformance/scripted.mjs", {"rows": rows}) as env:
            stream, has_read = env.stream(model=Model("m", model.url)), asyncio.Event()

            async def read():
                async for _ in stream:
                    has_read.set()
                    if waits_for == "something else":
                        await asyncio.Future()

            task = asyncio.create_task(read())
            await has_read.wait()
            await asyncio.to_thread(until, lambda: len(model.requests) == 2)
            task.cancel()
            await asyncio.to_thread(until, lambda: model.hung_up)
            assert task.cancelled()
            assert len(await env.get_dataset()) == 2

    asyncio.run(main())


def test_a_timeout_hangs_up_on_a_relayed_model(scripted, model, until):
    async def main():
        async with AsyncClient(scripted) as client:
            task = asyncio.create_task(client.run_group([{"question": "hang"}], model=Model("m", model.url)))
            await asyncio.to_thread(until, lambda: model.requests)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(task, 0.01)
            await asyncio.to_thread(until, lambda: model.hung_up)

    asyncio.run(main())


def test_cancelling_a_load_ends_its_pool(tmp_path, until):
    beat = tmp_path / "beat"
    source = f'import fs from "node:fs"; fs.writeFileSync("{beat}", String(process.ppid)); for (;;);'
    (tmp_path / "spins.mjs").write_text(source)

    async def main():
        task = asyncio.create_task(rollpool.load_async(tmp_path / "spins.mjs"))
        await asyncio.to_thread(until, lambda: beat.exists() and beat.read_text())
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(main())
    with pytest.raises(ProcessLookupError):
        os.kill(int(beat.read_text()), 0)


def test_a_lost_host_fails_the_call_and_the_next_one_connects_again(serve):
    host = serve("conformance/scripted.mjs")

    async def main():
        async with AsyncClient(host.url) as client:
            await client.get_dataset()
            host.kill()
            for _ in range(2):
                with pytest.raises(RollpoolError, match="HOST_UNAVAILABLE"):
                    await client.get_dataset()
            serve("conformance/scripted.mjs", port=host.port)
            assert len(await client.get_dataset()) == 12

    asyncio.run(main())
