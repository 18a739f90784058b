"""A two-layer model made on the spot, and warmed up on the form of a reply. The warm-up never sees a reward."""

import random
from typing import Any

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

END = "<|end|>"
TAGS = ["<claim>", "</claim>", "<cite>", "</cite>"]
# System messages are left out. advocacy's is the same for every task, and a model this small cannot read it.
TEMPLATE = "{% for m in messages if m.role != 'system' %}{{ m.content }}<|end|>{% endfor %}"
WARM_UP_STEPS = 400


def tiny_model(rows: list[dict[str, Any]]) -> tuple[Any, Any]:
    tokenizer = make_tokenizer([row["prompt"] for row in rows])
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=None,
    )
    model = LlamaForCausalLM(config)
    warm_up(model, tokenizer, rows)
    return model, tokenizer


def make_tokenizer(texts: list[str]) -> Any:
    """With so little text, every word becomes one token."""
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, 2000, show_progress=False, special_tokens=["<|pad|>", END])
    pieces.add_tokens(TAGS)
    return PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, eos_token=END, pad_token="<|pad|>", chat_template=TEMPLATE
    )


def random_reply(passages: list[str]) -> str:
    """Two claims on average, each with four words in a row from any passage. It knows nothing of its prompt."""
    reply = ""
    while not reply or random.random() < 0.5:
        words = random.choice(passages).split()
        start = random.randrange(len(words) - 3)
        reply += f"<claim>It is so</claim><cite> {' '.join(words[start : start + 4])}</cite>"
    return reply


def warm_up(model: Any, tokenizer: Any, rows: list[dict[str, Any]]) -> None:
    passages = [row["info"]["passage"] for row in rows]
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, total_iters=WARM_UP_STEPS)
    for _ in range(WARM_UP_STEPS):
        prompts = [row["prompt"] + END for row in random.choices(rows, k=16)]
        batch = tokenizer(
            [prompt + random_reply(passages) + END for prompt in prompts], padding=True, return_tensors="pt"
        )
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        for at, asked in enumerate(tokenizer(prompts).input_ids):
            labels[at, : len(asked)] = -100
        model(input_ids=batch.input_ids, labels=labels).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
