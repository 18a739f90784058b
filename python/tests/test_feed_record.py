import asyncio
import json
import os
import re
import subprocess
import sys

import pytest
import rollpool
from conftest import FIXTURES, ROOT
from rollpool import Client, Model, RollpoolError


def train(client, count, **options):
    batches = []
    with client.batches(batch_size=4, rollouts_per_example=2, max_off_policy_steps=0, **options) as feed:
        for _, batch in zip(range(count), feed, strict=False):
            batches.append(batch)
            feed.set_policy_version(batch["index"] + 1)
    return batches


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_an_owned_pool_records_where_python_is_now_and_resumes(model, tmp_path, monkeypatch):
    options = {"model": Model("m", model.url), "run_dir": "run", "resume": True}
    with rollpool.load(FIXTURES / "conformance/scripted.mjs", num_workers=1) as client:
        monkeypatch.chdir(tmp_path)
        batches = train(client, 2, **options) + train(client, 2, **options)
    assert [batch["index"] for batch in batches] == [0, 1, 2, 3]
    assert [batch["rollouts"][0]["policy_version"] for batch in batches] == [0, 1, 2, 3]
    assert lines_of(tmp_path / "run/results.jsonl") == [one for batch in batches for one in batch["rollouts"]]
    assert [line["summary"] for line in lines_of(tmp_path / "run/batches.jsonl")] == [b["summary"] for b in batches]
    assert batches[0]["summary"]["avg_completion_tokens"] == 1
    assert json.loads((tmp_path / "run/metadata.json").read_text())["num_rollouts"] == 16


def test_a_resumed_feed_refuses_a_version_before_the_saved_one(model, tmp_path):
    sizes = {"batch_size": 4, "rollouts_per_example": 2, "max_off_policy_steps": 0}
    options = {"model": Model("m", model.url), "run_dir": tmp_path, "resume": True, **sizes}

    def first_version(*versions, **more):
        with client.batches(**options, **more) as feed:
            for version in versions:
                feed.set_policy_version(version)
            return next(feed)["rollouts"][0]["policy_version"]

    with rollpool.load(FIXTURES / "conformance/scripted.mjs", num_workers=1) as client:
        assert first_version(5) == 5
        for versions in [[0], [4], [4, 6]]:
            with pytest.raises(RollpoolError, match=r"never goes back.* 5 ") as refusal:
                first_version(*versions)
            assert refusal.value.code == "INVALID_OPTIONS"
        position = json.loads((tmp_path / "feed-position.json").read_text())["position"]
        for more in [{}, {"policy_version": None}]:
            with pytest.raises(RollpoolError, match="5 or more"):
                first_version(4, position=position, **more)
        assert len(lines_of(tmp_path / "batches.jsonl")) == 1
        assert first_version() == 5
        assert first_version(5, 7) == 7
        assert first_version(3, policy_version=2) == 3


def test_the_async_client_records_and_resumes_with_its_steering(model, tmp_path):
    options = {"batch_size": 4, "rollouts_per_example": 2, "max_off_policy_steps": 0, "resume": True}

    async def one_step(client):
        async with client.batches(model=Model("m", model.url), run_dir=tmp_path, **options) as feed:
            batch = await anext(feed)
            await feed.steer(model=f"step-{batch['index']}", sampling_args={"temperature": 0.5})
            feed.set_policy_version(batch["index"] + 1)
            return batch

    async def main():
        async with await rollpool.load_async(FIXTURES / "conformance/scripted.mjs", num_workers=1) as client:
            return [await one_step(client), await one_step(client)]

    first, second = asyncio.run(main())
    assert "steering" not in first["rollouts"][0]
    assert (second["index"], second["rollouts"][0]["policy_version"]) == (1, 1)
    assert second["rollouts"][0]["steering"] == {"model": "step-0", "sampling_args": {"temperature": 0.5}}
    assert lines_of(tmp_path / "results.jsonl") == first["rollouts"] + second["rollouts"]
    assert json.loads((tmp_path / "metadata.json").read_text())["num_rollouts"] == 8


def test_a_pool_that_is_closed_at_once_finishes_a_large_record(tmp_path):
    options = {"model": "baseline", "batch_size": 480, "rollouts_per_example": 8, "max_off_policy_steps": 0}
    with rollpool.load("advocacy", num_workers=1) as client, client.batches(run_dir=tmp_path, **options) as feed:
        for version in range(8):
            feed.set_policy_version(version)
            next(feed)
    assert json.loads((tmp_path / "metadata.json").read_text())["num_rollouts"] == 3840
    assert not list(tmp_path.glob("lock*"))


def test_a_host_records_only_in_the_folder_that_it_was_given(scripted, serve, model, tmp_path):
    policy = Model("m", model.url)
    with Client(scripted) as client, pytest.raises(RollpoolError, match="no folder for feeds"):
        train(client, 1, model=policy, run_dir="run")
    with Client(serve("conformance/scripted.mjs", {}, "--feeds-dir", str(tmp_path / "feeds")).url) as client:
        for path in ["../run", tmp_path / "run", "..", "a/b"]:
            with pytest.raises(RollpoolError, match="is a name"):
                train(client, 1, model=policy, run_dir=path)
        train(client, 1, model=policy, run_dir="run-1")
    assert [path.name for path in tmp_path.iterdir()] == ["feeds"]
    assert len(lines_of(tmp_path / "feeds/run-1/results.jsonl")) == 4


KILLED_TRAINER = """
import os, signal, sys, rollpool

client = rollpool.load(sys.argv[1], num_workers=1)
options = {"batch_size": 4, "rollouts_per_example": 2, "max_off_policy_steps": 0, "run_dir": sys.argv[3]}
feed = client.batches(model=rollpool.Model("m", sys.argv[2]), **options)
next(feed)
feed.steer(retire=[2])
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_trainer_resumes_with_its_steering_or_goes_back(model, tmp_path):
    env, run_dir = FIXTURES / "conformance/scripted.mjs", tmp_path / "run"
    trainer = subprocess.run([sys.executable, "-c", KILLED_TRAINER, env, model.url, run_dir], check=False)
    assert trainer.returncode == -9
    checkpoint = json.loads((run_dir / "feed-position.json").read_text())["position"]
    options = {"model": Model("m", model.url), "run_dir": run_dir, "resume": True}
    with rollpool.load(env, num_workers=1) as client:
        [batch] = train(client, 1, **options)
        assert (batch["index"], [one["row"] for one in batch["rollouts"]]) == (1, [3, 3, 4, 4])
        with pytest.warns(UserWarning, match="BATCHES_UNDONE"):
            assert train(client, 1, **options, position=checkpoint)[0]["index"] == 1
    assert [line["index"] for line in lines_of(run_dir / "batches.jsonl")] == [0, 1]


def test_the_readmes_feed_runs_and_resumes(model, tmp_path):
    for name, text in re.findall(r"```\w+ file=(\S+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL):
        (tmp_path / name).write_text(text.replace("http://127.0.0.1:8080/v1", model.url))
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/rollpool").symlink_to(ROOT)
    env = {**os.environ, "PYTHONPATH": str(ROOT / "python/src")}
    for _ in range(2):
        subprocess.run([sys.executable, "train.py"], cwd=tmp_path, env=env, check=True)
    assert [batch["index"] for batch in lines_of(tmp_path / "runs/first/batches.jsonl")] == list(range(20))
