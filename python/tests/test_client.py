import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from rollpool import Client, Model, RollpoolError, to_samples


def code_of(call):
    with pytest.raises(RollpoolError) as caught:
        call()
    return caught.value.code


def test_run_group_evaluate_and_score(scripted):
    with Client(scripted) as client:
        group = client.run_group([{"question": "a", "answer": "a"}, {"question": "b"}], model="baseline")
        assert [(one["reward"], one["advantage"]) for one in group] == [(1, 0.5), (0, -0.5)]
        outputs = client.evaluate(model="baseline", rollouts_per_example=4)
        assert [one["row"] for one in outputs["rollouts"]] == [row for row in range(12) for _ in range(4)]
        assert outputs["metadata"]["avg_reward"] == 0.5
        scored = client.score(client.get_dataset(num_examples=2), ["q0", "wrong"])
        assert [one["reward"] for one in scored["rollouts"]] == [1, 0]


def test_a_priced_model_has_a_cost_and_a_limit(scripted, model):
    price = {"input": 2500, "output": 5000}
    with Client(scripted) as client:
        outputs = client.evaluate(model=Model("m", model.url, price=price), num_examples=3)
        assert outputs["metadata"]["cost_usd"] == 0.03
        limited = {"model": Model("m", model.url), "price": price, "max_cost_usd": 0.02}
        assert code_of(lambda: client.evaluate(**limited)) == "COST_LIMIT_REACHED"
    assert len(model.requests) == 5


def test_a_call_is_relayed_with_the_callers_key_which_the_host_never_sees(scripted, model):
    with Client(scripted) as client:
        policy = Model("m", model.url, api_key="caller-key")
        good, bad = client.run_group([{"question": "a", "answer": "a"}, {"question": "refuse"}], model=policy)
    assert (good["reward"], bad["error"]["code"]) == (1, "MODEL_ERROR")
    assert {key for _, key in model.requests} == {"Bearer caller-key"}
    # The host wrote this message, from what it was sent.
    assert "bad Bearer [redacted]" in bad["error"]["message"]


def test_an_allowed_model_gets_the_operators_key_and_a_token_is_needed(serve, model, monkeypatch):
    monkeypatch.setenv("HOST_KEY", "operator-key")
    monkeypatch.setenv("ROLLPOOL_TOKEN", "a-token")
    url = serve("conformance/scripted.mjs", {}, "--allow-model", f"{model.url}=HOST_KEY").url
    with Client(url) as client:
        client.run_group([{"question": "a"}], model=Model("m", model.url, api_key="caller-key"))
    assert model.requests == [("a", "Bearer operator-key")]
    monkeypatch.delenv("ROLLPOOL_TOKEN")
    assert code_of(Client(url).get_dataset) == "HOST_REFUSED"


@pytest.mark.parametrize("option", ["run_dir", "runDir", "resume", "client", "api_key_var"])
def test_no_option_names_a_file_or_a_variable_of_the_host(scripted, option):
    with Client(scripted) as client:
        assert code_of(lambda: client.evaluate(model="baseline", **{option: "x"})) == "INVALID_OPTIONS"
        assert code_of(lambda: client.run_group([{}], model="baseline")) == "INVALID_INPUT"


def test_closing_cancels_a_model_call_and_cleans_up(scripted, model, until, tmp_path):
    client, log = Client(scripted), tmp_path / "log"
    with ThreadPoolExecutor() as threads:
        inputs = [{"question": "hang", "log": str(log)}]
        call = threads.submit(code_of, lambda: client.run_group(inputs, model=Model("m", model.url)))
        until(lambda: model.requests)
        client.close()
        assert call.result() == "CLOSED"
    until(lambda: model.hung_up and "cleanup" in log.read_text())


def test_a_client_connects_again_after_a_restart(serve):
    host = serve("conformance/scripted.mjs")
    with Client(host.url) as client:
        client.get_dataset()
        host.kill()
        assert code_of(client.get_dataset) == "HOST_UNAVAILABLE"
        serve("conformance/scripted.mjs", port=host.port)
        assert len(client.get_dataset()) == 12


def test_a_feed_gives_versions_samples_and_a_position_to_go_on_from(scripted, model):
    options = {"model": Model("m", model.url), "batch_size": 4, "rollouts_per_example": 2, "max_off_policy_steps": 0}
    with Client(scripted) as client:
        with client.batches(**options, return_tokens=True) as feed:
            for version, batch in zip(range(2), feed, strict=False):
                assert [one["policy_version"] for one in batch["rollouts"]] == [version] * 4
                assert [one["trajectory"][0]["policy_version"] for one in batch["rollouts"]] == [version] * 4
                assert len(model.requests) == 4 * (version + 1)
                feed.set_policy_version(version + 1)
            assert code_of(lambda: feed.set_policy_version(0)) == "INVALID_OPTIONS"
        [sample] = to_samples(batch["rollouts"][0])
        assert (sample["token_ids"], sample["loss_mask"], sample["logprobs"]) == ([1, 2, 5], [0, 0, 1], [0, 0, -0.5])
        with client.batches(**options, position=json.loads(json.dumps(feed.position))) as restored:
            batch = next(restored)
        assert [(one["row"], one["policy_version"]) for one in batch["rollouts"]] == [(4, 2), (4, 2), (5, 2), (5, 2)]
        assert code_of(lambda: to_samples(batch["rollouts"][0])) == "INVALID_INPUT"
        flat = client.batches(**options, drop_zero_advantage=True, max_unusable_groups=3)
        assert code_of(lambda: next(flat)) == "NO_USABLE_GROUPS"


def test_tool_tokens_are_masked_and_a_rewritten_history_starts_a_sample():
    steps = [(0, [1], [5, 6]), (3, [7, 8, 9], [10]), (1, [2], [11])]
    trajectory = [
        {
            "tokens": {
                "kept_tokens": kept,
                "prompt_ids": prompt,
                "completion_ids": ids,
                "completion_logprobs": [-1.0] * len(ids),
            }
        }
        for kept, prompt, ids in steps
    ]
    first, second = to_samples({"id": "r", "trajectory": trajectory, "reward": 1, "advantage": 0.5})
    assert (first["token_ids"], first["loss_mask"]) == ([1, 5, 6, 7, 8, 9, 10], [0, 1, 1, 0, 0, 0, 1])
    assert second == {
        "token_ids": [1, 2, 11],
        "loss_mask": [0, 0, 1],
        "logprobs": [0, 0, -1],
        "reward": 1,
        "advantage": 0.5,
        "actor": None,
        "steps": [2],
        "forked_at": 1,
    }


def test_each_actor_has_its_own_sample_and_scaled_advantage():
    def game(name, x, is_truncated):
        turns = [("x", 0, [1], 5), ("o", 0, [2], 6), ("x", 2, [3], 7)]
        trajectory = [
            {
                "actor": actor,
                "tokens": {"kept_tokens": kept, "prompt_ids": ids, "completion_ids": [id], "completion_logprobs": [-1]},
            }
            for actor, kept, ids, id in turns
        ]
        actors = {"x": {"reward": x, "advantage": x}, "o": {"reward": -x, "advantage": -x}}
        outcome = {"reward": 0, "advantage": 0, "actors": actors, "is_truncated": is_truncated}
        return {"id": name, "group_id": "g", "trajectory": trajectory, **outcome}

    group = [game("a", 1, False), game("b", -1, True)]
    samples = to_samples(group, scale_advantages=True, mask_truncated=True)
    assert [(one["rollout_id"], one["actor"], one["steps"], one["token_ids"], one["loss_mask"]) for one in samples] == [
        ("a", "x", [0, 2], [1, 5, 3, 7], [0, 1, 0, 1]),
        ("a", "o", [1], [2, 6], [0, 1]),
        ("b", "x", [0, 2], [1, 5, 3, 7], [0, 0, 0, 0]),
        ("b", "o", [1], [2, 6], [0, 0]),
    ]
    assert [one["advantage"] for one in samples] == pytest.approx([0.7071, -0.7071, -0.7071, 0.7071], abs=1e-4)
    assert code_of(lambda: to_samples(group[0], scale_advantages=True)) == "INVALID_INPUT"


def test_a_feed_of_self_play_has_each_steps_actor_and_version(serve, model):
    options = {"model": Model("m", model.url), "batch_size": 2, "rollouts_per_example": 2, "policy_version": 5}
    with (
        # The stand-in gives every prompt the same ids.
        pytest.warns(UserWarning, match=r"TOKENS_REWRITTEN.* \[5\] became \[\]"),
        Client(serve("conformance/nim.mjs").url) as client,
        client.batches(**options, return_tokens=True) as feed,
    ):
        game = next(feed)["rollouts"][0]
    assert [(step["actor"], step["policy_version"]) for step in game["trajectory"]] == [("x", 5), ("o", 5)] * 2
    assert {(sample["actor"], sample["reward"]) for sample in to_samples(game)} == {("x", -1), ("o", 1)}


def test_a_reply_that_happens_to_hold_a_placeholder_key_is_scored_as_written(scripted, model):
    with Client(scripted) as client:
        row = {"question": "a placeholder", "answer": "a placeholder"}
        [rollout] = client.run_group([row], model=Model("m", model.url, api_key="placeholder"))
    assert rollout["reward"] == 1


def test_a_plans_host_evaluates_only_the_sources_that_a_call_chooses(serve, tmp_path):
    plan = tmp_path / "plan.toml"
    train = '[sources.train]\nenv = "wordle"\nargs.games = 2\n'
    plan.write_text(train + '[sources.test]\nenv = "echo"\nselect.limit = 3\nheld_out = true\n')
    with Client(serve(str(plan)).url) as client:

        def sources(**selection):
            return [one["source"] for one in client.evaluate(model="baseline", **selection)["rollouts"]]

        assert sources(held_out=True, num_examples=2) == ["test"] * 2
        assert sources(held_out=False) == sources(sources=["train"]) == ["train"] * 2
        assert code_of(lambda: sources(sources=["tran"])) == "INVALID_OPTIONS"
