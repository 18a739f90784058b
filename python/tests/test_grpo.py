"""What examples/grpo reads from the feed, with a stand-in for its model. The example itself needs torch."""

import rollpool


def test_an_on_policy_loop_on_advocacy_gets_samples_and_figures(model, tmp_path):
    policy = rollpool.Model("tiny", model.url)
    with rollpool.load("advocacy", num_workers=1) as env:
        rows = env.get_dataset(split="train")
        assert len({row["info"]["passage"] for row in rows}) == 6
        options = {"rollouts_per_example": 2, "max_off_policy_steps": 0, "return_tokens": True}
        with env.batches(model=policy, batch_size=2 * len(rows), run_dir=tmp_path / "run", **options) as feed:
            for step in range(2):
                feed.set_policy_version(step)
                batch = next(feed)
                # The example changes its server's weights here, so nothing may be asked ahead.
                assert len(model.requests) == 2 * len(rows) * (step + 1)
                assert {rollout["policy_version"] for rollout in batch["rollouts"]} == {step}
                sample = rollpool.to_samples(batch["rollouts"], scale_advantages=True)[0]
                assert (sample["token_ids"], sample["loss_mask"]) == ([1, 2, 5], [0, 0, 1])
                assert (sample["logprobs"], sample["advantage"]) == ([0, 0, -0.5], 0)
                # A reply with no tags earns 0.5, and half of the rows defend the right answer.
                assert batch["summary"]["avg_reward"] == 0.5
                assert batch["summary"]["avg_metrics"]["correctness_reward"] == 0.5
    assert len((tmp_path / "run/batches.jsonl").read_text().splitlines()) == 2
