"""A model that calls the `count` tool and repeats its result."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ERRORS = {
    "refuse": (400, "That is not allowed."),
    "overlong": (400, "This model's maximum context length is 8 tokens."),
    "unauthorized": (401, "The key is wrong."),
}


def chat_reply(messages):
    item = messages[1]["content"]
    if item == "silence":
        message = {"content": ""}
    elif messages[-1]["role"] == "tool":
        message = {"content": "no idea" if item == "nuts" else messages[-1]["content"]}
    else:
        call = {"name": "count", "arguments": json.dumps({"item": item})}
        message = {
            "reasoning_content": "I should count.",
            "tool_calls": [{"id": "c1", "type": "function", "function": call}],
        }
    choice = {
        "index": 0,
        "message": {"role": "assistant", **message},
        "finish_reason": "length" if item == "nails" else "stop",
        "token_ids": [len(item), len(messages)],
        "logprobs": {"content": [{"token": "t", "logprob": -0.5, "top_logprobs": []}] * 2},
    }
    usage = {"prompt_tokens": 10 * len(messages), "completion_tokens": 2, "total_tokens": 10 * len(messages) + 2}
    reply = {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}
    return {**reply, "prompt_token_ids": list(range(len(messages)))}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({"path": self.path, "example": self.headers.get("x-example"), **request})
        last = str(request["messages"][-1]["content"])
        if last == "hang":
            self.rfile.read(1)
            self.server.hung_up.set()
            return
        if last in ERRORS:
            status, reply = ERRORS[last][0], {"error": {"message": ERRORS[last][1]}}
        else:
            status, reply = 200, chat_reply(request["messages"])
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take_requests(self):
        """In an order that does not depend on timing."""
        taken, self.requests = self.requests, []
        return sorted(taken, key=lambda request: json.dumps(request, sort_keys=True))
