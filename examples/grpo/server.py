"""A chat completions server on loopback, around the model that is being trained.

It gives token ids and logprobs as vLLM does for `return_token_ids`. Of the sampling arguments it reads only `max_tokens`.
"""

import json
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from typing import Any

import torch

# Requests that arrive with no longer pause than this are sampled together.
BATCH_PAUSE_S = 0.05


@dataclass
class Request:
    prompt_ids: list[int]
    max_tokens: int
    reply: Future[list[tuple[int, float]]] = field(default_factory=Future)


@torch.no_grad()
def sample(model: Any, tokenizer: Any, requests: list[Request]) -> list[list[tuple[int, float]]]:
    """Each request's tokens and their logprobs, at temperature 1."""
    prompts = {"input_ids": [request.prompt_ids for request in requests]}
    padded = tokenizer.pad(prompts, padding_side="left", return_tensors="pt")
    tokens, mask, cache = padded.input_ids, padded.attention_mask, None
    replies: list[list[tuple[int, float]]] = [[] for _ in requests]
    running = list(range(len(requests)))
    while running:
        positions = mask.cumsum(1)[:, -tokens.shape[1] :] - 1
        output = model(tokens, mask, positions, cache=cache, logits_to_keep=1)
        logprobs = output.logits[:, -1].log_softmax(-1)
        tokens = logprobs.exp().multinomial(1)
        picked = zip(running, tokens[:, 0].tolist(), logprobs.gather(1, tokens)[:, 0].tolist(), strict=True)
        kept = []
        for row, (at, token, logprob) in enumerate(picked):
            replies[at].append((token, logprob))
            if token != tokenizer.eos_token_id and len(replies[at]) < requests[at].max_tokens:
                kept.append(row)
        cache = output.cache
        if len(kept) < len(running):
            running, tokens, mask = [running[row] for row in kept], tokens[kept], mask[kept]
            cache.batch_select_indices(kept)
        mask = torch.cat([mask, torch.ones_like(tokens)], 1)
    return replies


def sample_forever(model: Any, tokenizer: Any, waiting: SimpleQueue[Request]) -> None:
    while True:
        requests = [waiting.get()]
        with suppress(Empty):
            while True:
                requests.append(waiting.get(timeout=BATCH_PAUSE_S))
        # The order of arrival varies, and would change which reply gets which random numbers.
        requests.sort(key=lambda request: request.prompt_ids)
        try:
            for request, reply in zip(requests, sample(model, tokenizer, requests), strict=True):
                request.reply.set_result(reply)
        except Exception as error:  # noqa: BLE001 - Each waiting request raises it again.
            for request in requests:
                request.reply.set_exception(error)


def chat_completion(tokenizer: Any, prompt_ids: list[int], reply: list[tuple[int, float]]) -> dict[str, Any]:
    token_ids = [token for token, _ in reply]
    choice = {
        "message": {"role": "assistant", "content": tokenizer.decode(token_ids, skip_special_tokens=True)},
        "finish_reason": "stop" if token_ids[-1] == tokenizer.eos_token_id else "length",
        "token_ids": token_ids,
        "logprobs": {"content": [{"token": f"token_id:{token}", "logprob": logprob} for token, logprob in reply]},
    }
    usage = {"prompt_tokens": len(prompt_ids), "completion_tokens": len(token_ids)}
    return {"choices": [choice], "prompt_token_ids": prompt_ids, "usage": usage}


@contextmanager
def serve(model: Any, tokenizer: Any) -> Iterator[str]:
    """Gives the server's base URL. It samples from the model's own weights, so an update needs no loading."""
    waiting: SimpleQueue[Request] = SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            request = Request(tokenizer.apply_chat_template(asked["messages"])["input_ids"], asked["max_tokens"])
            waiting.put(request)
            body = json.dumps(chat_completion(tokenizer, request.prompt_ids, request.reply.result())).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=sample_forever, args=(model, tokenizer, waiting), daemon=True).start()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
