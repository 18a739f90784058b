import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "test/fixtures"


class Host:
    """A real `rollpool serve`."""

    def __init__(self, env, args=None, *flags, port=0):
        env = str(FIXTURES / env) if env.endswith(".mjs") else env
        command = ["node", ROOT / "dist/src/cli/main.js", "serve", env, "-a", json.dumps(args or {}), "-w", "1"]
        self.process = subprocess.Popen([*command, "--port", str(port), *flags], stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        self.port = self.url.rpartition(":")[2]

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def serve():
    hosts = []

    def start(*given, **more):
        hosts.append(Host(*given, **more))
        return hosts[-1]

    yield start
    for host in hosts:
        if host.process.returncode is None:
            host.kill()


@pytest.fixture(scope="session")
def scripted():
    host = Host("conformance/scripted.mjs")
    yield host.url
    host.kill()


class ModelHandler(BaseHTTPRequestHandler):
    """Echoes the last message, unless that is "hang" or "refuse"."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        last = request["messages"][-1]["content"]
        self.server.names.append(request["model"])
        key = self.headers.get("authorization")
        self.server.requests.append((last, key))
        if last == "hang":
            self.rfile.read(1)
            self.server.hung_up.append(last)
            return
        choice = {"message": {"content": last}, "token_ids": [5], "logprobs": {"content": [{"logprob": -0.5}]}}
        reply = {"error": f"bad {key}"} if last == "refuse" else {"choices": [choice], "prompt_token_ids": [1, 2]}
        body = json.dumps({**reply, "usage": {"prompt_tokens": 2, "completion_tokens": 1}}).encode()
        self.send_response(400 if last == "refuse" else 200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture
def model():
    server = ModelServer(("127.0.0.1", 0), ModelHandler)
    server.requests, server.hung_up, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
    server.names = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def until():
    def wait(condition):
        end = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < end
            time.sleep(0.01)

    return wait
