"""Trains a tiny model with GRPO on the CPU, from advocacy's feed. docs/learning.md says what it learns."""

import argparse
import random
import time
from typing import Any

import rollpool
import torch
from server import serve
from tiny_model import tiny_model
from torch.nn.utils.rnn import pad_sequence

BATCH_SIZE = 48
GROUP_SIZE = 8
MAX_TOKENS = 160


def grpo_step(model: Any, optimizer: torch.optim.Optimizer, samples: list[Any]) -> float:
    """Takes one step. Returns the largest gap between a logprob that the feed gave and the model's own."""

    def column(key: str) -> torch.Tensor:
        return pad_sequence([torch.tensor(sample[key]) for sample in samples], batch_first=True)

    token_ids = column("token_ids")
    # The output at one position predicts the token at the next.
    sampled = column("loss_mask")[:, 1:].bool()
    logits = model.lm_head(model.model(token_ids[:, :-1]).last_hidden_state[sampled])
    logprobs = -torch.nn.functional.cross_entropy(logits, token_ids[:, 1:][sampled], reduction="none")
    log_ratios = logprobs - column("logprobs")[:, 1:][sampled]
    advantages = torch.tensor([float(sample["advantage"]) for sample in samples]).repeat_interleave(sampled.sum(1))

    # With one step for each on-policy batch, every ratio is 1, so there is nothing for GRPO's clipping to do.
    loss = -(log_ratios.exp() * advantages).mean()
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return log_ratios.abs().max().item()


def train(env: rollpool.Client, options: argparse.Namespace) -> None:
    print("Warming the model up on the form of a reply.", flush=True)
    model, tokenizer = tiny_model(env.get_dataset(split="train"))
    optimizer = torch.optim.Adam(model.parameters(), lr=options.learning_rate)
    with (
        serve(model, tokenizer) as url,
        env.batches(
            model=rollpool.Model("tiny", url),
            batch_size=BATCH_SIZE,
            rollouts_per_example=GROUP_SIZE,
            # The server reads the weights that a step changes, so nothing may be sampled during one.
            max_off_policy_steps=0,
            sampling_args={"max_tokens": MAX_TOKENS},
            return_tokens=True,
            shuffle_seed=options.seed,
            run_dir=options.run_dir,
        ) as feed,
    ):
        for step in range(options.steps):
            feed.set_policy_version(step)
            batch = next(feed)
            gap = grpo_step(model, optimizer, rollpool.to_samples(batch["rollouts"], scale_advantages=True))
            summary, metrics = batch["summary"], batch["summary"]["avg_metrics"]
            print(
                f"step {step:3}  reward {summary['avg_reward']:.2f}  claims {metrics['n_claims']:4.1f}",
                f" correctness {metrics['correctness_reward']:.2f}  logprob gap {gap:.0e}",
                flush=True,
            )
            if step in (0, options.steps - 1):
                print("A reply:", batch["rollouts"][0]["completion"][0]["content"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=80)
    parser.add_argument("--learning-rate", type=float, default=1e-3, help="0 gives a control, which learns nothing")
    parser.add_argument("--run-dir", help="a new folder in which to save the run, for rollpool view")
    arguments = parser.parse_args()
    if arguments.steps < 1:
        parser.error("--steps must be 1 or more")

    torch.set_num_threads(1)
    torch.manual_seed(arguments.seed)
    random.seed(arguments.seed)
    started = time.monotonic()
    with rollpool.load("advocacy", num_workers=1) as advocacy:
        train(advocacy, arguments)
    print(f"Done in {time.monotonic() - started:.0f} s, with {time.process_time():.0f} s of this process's CPU time.")
