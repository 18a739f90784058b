import gc
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import textwrap
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rollpool
from conftest import FIXTURES, ROOT
from rollpool import Client, Model, RollpoolError

SCRIPTED = str(FIXTURES / "conformance/scripted.mjs")
needs_proc = pytest.mark.skipif(not os.path.exists("/proc/self/environ"), reason="needs /proc")


def error_of(call):
    with pytest.raises(RollpoolError) as caught:
        call()
    return caught.value


@pytest.fixture
def started(monkeypatch):
    """Lists the live processes that the test has started, and their descendants, by a variable that they inherit."""
    mark = uuid.uuid4().hex
    monkeypatch.setenv("STARTED_BY_TEST", mark)

    def has_mark(folder):
        try:
            return mark.encode() in (folder / "environ").read_bytes()
        except OSError:
            return False

    def pids():
        return {int(folder.name) for folder in Path("/proc").glob("[0-9]*") if has_mark(folder)}

    yield pids
    for pid in pids():
        os.kill(pid, signal.SIGKILL)


@pytest.fixture
def owner(started, tmp_path):
    """Runs a script as the leader of a process group, as a shell would."""

    def start(script):
        preamble = f"import os, time, rollpool\nSCRIPTED = {SCRIPTED!r}\n"
        return subprocess.Popen(
            [sys.executable, "-u", "-c", preamble + textwrap.dedent(script)],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT / "python/src")},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return start


@needs_proc
def test_leaving_with_closes_the_environment_and_ends_every_process(started, tmp_path, capfd):
    with rollpool.load(SCRIPTED, {"closeLog": str(tmp_path / "log")}, num_workers=1) as env:
        assert type(env) is Client
        assert env.evaluate(model="baseline")["metadata"]["avg_reward"] == 0.5
        assert len(started()) == 2
    assert started() == set()
    assert (tmp_path / "log").read_text() == "close\n"
    assert env.token_var not in os.environ
    assert error_of(env.get_dataset).code == "CLOSED"
    assert capfd.readouterr() == ("", "")


@needs_proc
def test_the_token_is_needed_and_neither_it_nor_the_arguments_show_in_a_process(started):
    with rollpool.load(SCRIPTED, {"apiKey": "an-argument" * 50_000}, num_workers=1) as env:
        token = os.environ[env.token_var].encode()
        shown = b"".join(
            Path(f"/proc/{pid}/{file}").read_bytes() for pid in started() for file in ("cmdline", "environ")
        )
        assert b"--owned" in shown
        assert token not in shown
        assert b"an-argument" not in shown
        assert env.url.startswith("http://127.0.0.1:")
        assert error_of(Client(env.url).get_dataset).code == "HOST_REFUSED"

        pickled = pickle.dumps(env)
        assert token not in pickled
        with pickle.loads(pickled) as copy:
            assert len(copy.get_dataset()) == 12
        assert len(rollpool.trainer_rows(env.url, token_var=env.token_var, num_examples=2)) == 2

        del os.environ[env.token_var]
        assert len(env.get_dataset()) == 12


def test_workers_call_the_owners_model_with_its_key(model, monkeypatch, capfd):
    monkeypatch.setattr("rollpool._model.ModelCall", None)
    with rollpool.load(SCRIPTED, num_workers=1) as env:
        monkeypatch.setenv("LATE_KEY", "set-after-loading")
        policy = Model("m", f"{model.url}?api-version=1", api_key_var="LATE_KEY")
        good, bad = env.run_group([{"question": "a", "answer": "a"}, {"question": "refuse"}], model=policy)
        env.run_group([{"question": "b"}], model=Model("m", model.url, headers={"Authorization": "Basic abc"}))
    assert good["reward"] == 1
    assert "bad Bearer [redacted]" in bad["error"]["message"]
    assert {key for _, key in model.requests} == {"Bearer set-after-loading", "Basic abc"}
    assert capfd.readouterr().err == ""


def test_a_host_that_is_not_owned_takes_no_key(scripted, model, monkeypatch):
    for_host = Model._for_host
    monkeypatch.setattr(Model, "_for_host", lambda self, _: for_host(self, True))
    with Client(scripted) as client:
        assert error_of(lambda: client.evaluate(model=Model("m", model.url))).code == "HOST_REFUSED"
    assert model.requests == []


@needs_proc
def test_a_pool_outlives_the_thread_that_loaded_it_but_not_its_last_user(started):
    with ThreadPoolExecutor(1) as threads:
        stream = threads.submit(lambda: rollpool.load("wordle").stream(model="baseline", num_examples=2)).result()
    gc.collect()
    assert len(list(stream)) == 2
    assert started() == set()


@needs_proc
def test_a_pool_that_was_killed_is_reported_and_leaves_no_worker(started, until):
    with rollpool.load(SCRIPTED) as env:
        env._pool._process.kill()
        until(lambda: not started())
        assert "The pool has ended" in error_of(env.get_dataset).message


@needs_proc
def test_a_pool_ends_at_interpreter_exit(owner, started, tmp_path):
    process = owner("env = rollpool.load(SCRIPTED, {'closeLog': 'log'}, num_workers=1); env.get_dataset()")
    process.communicate()
    assert process.returncode == 0
    assert started() == set()
    assert (tmp_path / "log").read_text() == "close\n"


@needs_proc
def test_a_fork_may_use_and_close_its_client_and_does_not_keep_a_killed_owners_pool(owner, started, until, tmp_path):
    process = owner("""
        import sys
        env = rollpool.load(SCRIPTED)
        env.get_dataset()
        if os.fork() == 0:
            with env:
                print(len(env.get_dataset()))
            sys.exit()
        os.wait()
        if (child := os.fork()) == 0:
            time.sleep(60)
        print(child)
        env.run_group([{"question": "a", "hangIn": "reward", "log": "log"}], model="baseline")
    """)
    assert process.stdout.readline() == "12\n"
    child = int(process.stdout.readline())
    until(lambda: (tmp_path / "log").exists() and "reward" in (tmp_path / "log").read_text())
    process.kill()
    until(lambda: started() == {child})


@needs_proc
@pytest.mark.parametrize(("stop", "file"), [(signal.SIGKILL, "spins.py"), (signal.SIGINT, "spins.mjs")])
def test_an_owner_that_is_stopped_while_its_environment_spins_in_loading_leaves_nothing(
    owner, started, until, tmp_path, stop, file
):
    (tmp_path / "spins.mjs").write_text('import fs from "node:fs"; fs.writeFileSync("loading", ""); for (;;);')
    (tmp_path / "spins.py").write_text('open("loading", "w").close()\nwhile True: pass')
    process = owner(f"""
        try:
            rollpool.load("./{file}")
        except KeyboardInterrupt:
            time.sleep(60)
    """)
    until((tmp_path / "loading").exists)
    os.killpg(process.pid, stop)
    until(lambda: started() == ({process.pid} if stop == signal.SIGINT else set()))


@needs_proc
def test_ctrl_c_cancels_the_call_and_the_pool_goes_on(owner, model, until):
    process = owner(f"""
        env = rollpool.load(SCRIPTED)
        try:
            env.run_group([{{"question": "hang"}}], model=rollpool.Model("m", "{model.url}"))
        except KeyboardInterrupt:
            print(len(env.get_dataset()))
            time.sleep(60)
    """)
    until(lambda: model.requests)
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "12\n"
    until(lambda: model.hung_up)


@needs_proc
def test_a_failure_to_load_has_its_own_message_and_frames(started, until, capfd):
    error = error_of(lambda: rollpool.load(SCRIPTED, {"failLoad": "pas de clé sk-123456", "apiKey": "sk-123456"}))
    assert error.code == "ENV_LOAD_FAILED"
    assert "pas de clé [redacted]" in error.message
    assert "scripted.mjs:" in error.message
    assert error_of(lambda: rollpool.load("--wordle")).code == "ENV_NOT_FOUND"
    until(lambda: not started())
    assert capfd.readouterr().err == ""


def test_a_python_environment_is_loaded_by_this_interpreter_with_its_path_and_fails_with_a_traceback(
    tmp_path, monkeypatch
):
    source = "import sys\ndef fail(): raise KeyError(sys.executable)\ndef load_environment(): fail()\n"
    (tmp_path / "broken_env.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    error = error_of(lambda: rollpool.load("py:broken_env"))
    assert error.code == "ENV_LOAD_FAILED"
    assert f"KeyError: '{sys.executable}'" in error.message
    assert 'broken_env.py", line 3, in load_environment' in error.message
    assert "no-python" in error_of(lambda: rollpool.load(tmp_path / "broken_env.py", python=Path("no-python"))).message


def test_without_verifiers_load_environment_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "verifiers", None)
    assert "pip install verifiers==0.3.1" in error_of(lambda: rollpool.load_environment("my-env")).message


@pytest.mark.parametrize(
    ("env", "args", "options", "said"),
    [
        (object(), None, {}, "a name or a path"),
        ("wordle", [1], {}, "must be a dict"),
        ("wordle", {"when": object()}, {}, "not JSON"),
        ("wordle", None, {"workers": 2}, "no option workers"),
        ("wordle", None, {"num_workers": 0}, "num_workers must be a whole number from 1"),
    ],
)
def test_a_bad_argument_is_refused_by_name(env, args, options, said):
    assert said in error_of(lambda: rollpool.load(env, args, **options)).message


def test_the_owned_command_refuses_a_flag_that_it_would_ignore():
    command = ["node", ROOT / "dist/src/cli/main.js", "serve", "wordle", "--owned", "--host", "127.0.0.1"]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "--host cannot be used with --owned" in done.stderr


class TestFindingTheCommand:
    @pytest.fixture(autouse=True)
    def bare_machine(self, tmp_path, monkeypatch):
        """Node is on PATH, and the package came from no clone."""
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/node").symlink_to(shutil.which("node"))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.delenv("ROLLPOOL_COMMAND", raising=False)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("rollpool._command.__file__", str(tmp_path / "site/rollpool/_command.py"))
        self.record = tmp_path / "site/rollpool-0.1.0.dist-info"
        self.record.mkdir(parents=True)
        (self.record / "METADATA").write_text("Name: rollpool\n")
        monkeypatch.syspath_prepend(tmp_path / "site")

    def installed_from(self, **origin):
        (self.record / "direct_url.json").write_text(json.dumps(origin))

    def refusal(self, **options):
        error = error_of(lambda: rollpool.load("wordle", **options))
        assert error.code == "MISSING_PACKAGE"
        return error.message

    @pytest.mark.parametrize("place", ["argument", "variable", "PATH", "node_modules", "clone"])
    def test_it_is_found(self, place, tmp_path, monkeypatch):
        if place == "variable":
            monkeypatch.setenv("ROLLPOOL_COMMAND", str(ROOT / "dist/src/cli/main.js"))
        if place == "PATH":
            (tmp_path / "bin/rollpool").symlink_to(ROOT / "dist/src/cli/main.js")
        if place == "node_modules":
            (tmp_path / "node_modules").mkdir()
            (tmp_path / "node_modules/rollpool").symlink_to(ROOT)
            monkeypatch.chdir(tmp_path / "site")
        if place == "clone":
            self.installed_from(url=(ROOT / "python").as_uri())
        with rollpool.load(SCRIPTED, command=ROOT if place == "argument" else None) as env:
            assert len(env.get_dataset()) == 12

    def test_a_missing_one_is_installed_from_where_the_package_came(self, tmp_path):
        assert "is not installed" in self.refusal()
        assert "command names nowhere" in self.refusal(command="nowhere")
        self.installed_from(url="file:///repos/rollpool.git", vcs_info={"vcs": "git"})
        assert self.refusal().endswith("npm install git+file:///repos/rollpool.git")
        (tmp_path / "package.json").write_text('{"name": "rollpool"}')
        self.installed_from(url=(tmp_path / "python").as_uri())
        assert self.refusal().endswith(f"npm --prefix {tmp_path} run build")

    def test_an_old_command_is_named(self, tmp_path):
        (tmp_path / "old.js").write_text('console.log("Usage: rollpool serve [options] <env>")')
        assert f"at {tmp_path}/old.js is too old" in self.refusal(command="old.js")

    def test_a_missing_or_old_node_is_named(self, tmp_path):
        node = tmp_path / "bin/node"
        node.unlink()
        assert "there is no node on PATH" in self.refusal()
        node.write_text("#!/bin/sh\necho v20.9.0\n")
        node.chmod(0o755)
        assert f"Node 20.20 or later, and {node} is v20.9.0" in self.refusal(command=ROOT)
