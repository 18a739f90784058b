"""Runs each harness twice, on verifiers in process and through rollpool, and compares what it gets and sends.

It needs verifiers, so test/python/harness.test.ts runs it with each release, and pytest does not collect it.
"""

import asyncio
import inspect
import json
import os
import tempfile
import unittest
from pathlib import Path

import rollpool
import verifiers as vf
from anthropic.types import ThinkingBlock
from openai import AsyncOpenAI, AuthenticationError
from scripted_server import ScriptedServer
from verifiers.clients import OpenAIChatCompletionsClient

FIXTURES = Path(__file__).resolve().parents[3] / "test/fixtures"
# These differ from one run to the next.
VARYING = {"timing", "time", "date", "path_to_save", "trajectory_id", "created"}
HAS_SHUFFLE = "shuffle" in inspect.signature(vf.Environment.evaluate).parameters

server = ScriptedServer()
os.environ["HARNESS_KEY"] = "a-harness-key"


def config(**more):
    settings = {"api_base_url": f"{server.url}/v1", "api_key_var": "HARNESS_KEY", "max_retries": 0}
    return vf.ClientConfig(**{**settings, **more})


def ask(item, example_id=0, **more):
    prompt = [{"role": "system", "content": "Count."}, {"role": "user", "content": item}]
    return {"prompt": prompt, "example_id": example_id, "answer": str(len(item)), **more}


def steady(value):
    if hasattr(value, "model_dump"):
        return {"class": type(value).__name__, **steady(value.model_dump())}
    if isinstance(value, dict):
        return {key: steady(item) for key, item in value.items() if key not in VARYING}
    if isinstance(value, float):
        # As text, so that 1.0 differs from 1.
        return f"{value:.9f}"
    return [steady(item) for item in value] if isinstance(value, list | tuple) else value


class HarnessTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.local = vf.load_environment("stock-count", bonus=0.25)
        cls.pooled = rollpool.load_environment("stock-count", bonus=0.25, pool_options={"num_workers": 1})
        cls.addClassCleanup(cls.pooled.close)

    def setUp(self):
        server.take_requests()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def same(self, harness):
        """Returns what the harness got through rollpool."""
        seen = []
        for env in (self.local, self.pooled):
            got = harness(env)
            got = asyncio.run(got) if inspect.iscoroutine(got) else got
            seen.append((steady(got), server.take_requests()))
        self.assertEqual(seen[0][0], seen[1][0])
        self.assertEqual(seen[0][1], seen[1][1])
        return got

    def group(self, inputs, **options):
        return asyncio.run(self.pooled.run_group(inputs, config(), "m", {}, **options))

    def test_the_methods_have_the_signatures_of_verifiers(self):
        self.assertIsInstance(self.pooled, vf.Environment)
        for name in ("evaluate", "evaluate_sync", "generate", "generate_sync", "run_group", "run_rollout"):
            ours, theirs = (inspect.signature(getattr(env, name)).parameters for env in (self.pooled, self.local))
            self.assertEqual(
                [(p.name, p.default) for p in ours.values()], [(p.name, p.default) for p in theirs.values()]
            )

    def test_evaluate(self):
        async def harness(env):
            progress = []
            results = await env.evaluate(
                config(extra_headers_from_state={"x-example": "example_id"}),
                "m",
                sampling_args={"max_tokens": 64, "top_p": 0.9},
                rollouts_per_example=2,
                max_concurrent=2,
                state_columns=["shelf", "absent"],
                on_start=lambda inputs, groups: progress.append((len(inputs), len(groups))),
                on_progress=lambda outputs, new, metadata: progress.append(len(outputs)),
            )
            return results, progress

        results, progress = self.same(harness)
        self.assertEqual([output["reward"] for output in results["outputs"][::2]], [1.25, 0.26, 1.27, 1.28, 1.29, 1.3])
        self.assertEqual(progress, [(12, 6), 2, 4, 6, 8, 10, 12])
        timing = results["outputs"][0]["timing"]
        self.assertEqual(len(timing["model"]["spans"]), 2)
        self.assertGreater(timing["total"], timing["model"]["duration"])

    def test_evaluate_sync_picks_the_same_rows(self):
        order = {"shuffle": True, "shuffle_seed": 3} if HAS_SHUFFLE else {}
        results = self.same(lambda env: env.evaluate_sync(config(), "m", num_examples=3, **order))
        self.assertEqual(len(results["outputs"]), 3)
        self.same(lambda env: env.evaluate_sync(config(), "m", num_examples=2, independent_scoring=True))

    def test_generate_from_the_dataset_and_from_the_harnesss_own_inputs(self):
        def harness(env):
            rows = env.get_dataset(seed=1).filter(lambda row: row["aisle"] == 1 and row["question"] == "nuts")
            return [row["prompt"] for row in rows], env.generate_sync(rows, config(), model="m")

        self.assertEqual(len(self.same(harness)[1]["outputs"]), 1)
        inputs = [ask("pins", 7, info='{"unit": "bag"}'), ask("tacks", 2, info={"unit": "tin"})]
        self.same(lambda env: env.generate(inputs, config(), "m"))

    def test_a_trainer_gets_trajectories_with_token_ids_from_its_own_client(self):
        class CountingClient(OpenAIChatCompletionsClient):
            async def get_response(self, *args, **kwargs):
                self.seen.append((len(kwargs["state"]["trajectory"]), asyncio.get_running_loop() is self.loop))
                return await super().get_response(*args, **kwargs)

        async def harness(env):
            client = CountingClient(config())
            client.seen, client.loop = [], asyncio.get_running_loop()
            row = env.get_eval_dataset(n=1)[0]
            outputs = await env.run_group([row] * 2, client, "m", env.sampling_args, state_columns=["trajectory"])
            await client.close()
            return outputs, sorted(client.seen)

        outputs, seen = self.same(harness)
        self.assertEqual(seen, [(0, True), (0, True), (1, True), (1, True)])
        self.assertEqual([step["tokens"]["completion_ids"] for step in outputs[0]["trajectory"]], [[5, 2], [5, 4]])

    def test_a_client_gets_back_what_only_it_knows_of_its_replies(self):
        class SigningClient(OpenAIChatCompletionsClient):
            async def from_native_response(self, native):
                response = await super().from_native_response(native)
                response.message.thinking_blocks = [ThinkingBlock(type="thinking", thinking="hm", signature="signed")]
                return response

            async def to_native_prompt(self, messages):
                self.signatures += [block.signature for one in messages for block in one.get("thinking_blocks") or []]
                return await super().to_native_prompt(messages)

        async def harness(env):
            client = SigningClient(config())
            client.signatures = []
            results = await env.evaluate(client, "m", num_examples=1)
            await client.close()
            return results, client.signatures

        self.assertEqual(self.same(harness)[1], ["signed"])

    def test_a_bare_openai_client_is_taken_too(self):
        async def harness():
            async with AsyncOpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
                return await self.pooled.run_rollout(ask("pins"), client, "m", {})

        self.assertEqual(asyncio.run(harness())["reward"], 1.25)

    def test_it_can_be_a_member_of_an_env_group(self):
        results = self.same(lambda env: vf.EnvGroup([env]).evaluate(config(), "m", num_examples=2))
        self.assertEqual([output["reward"] for output in results["outputs"]], [1.25, 0.26])

    def test_the_outputs_of_an_env_group_name_their_members(self):
        path = FIXTURES / "verifiers/classic_kinds.py"
        with rollpool.load_environment(path, grouped=True, pool_options={"num_workers": 1}) as env:
            outputs = env.evaluate_sync(config(), "m")["outputs"]
        self.assertEqual([output["info"]["env_id"] for output in outputs], ["shared", "shared", "own_rubric"])

    def test_a_failure_has_no_reward_and_stays_out_of_the_figures_also_on_resuming(self):
        inputs = [ask("pins", 0), ask("pins", 1, answer="raise"), ask("refuse", 2)] * 2
        for _ in range(2):
            results = self.pooled.generate_sync(
                inputs, config(), model="m", save_results=True, results_path=self.folder
            )
            self.assertEqual([output["reward"] for output in results["outputs"]], [1.25] * 2 + [None] * 4)
            self.assertEqual(results["metadata"]["avg_reward"], 1.25)
            self.assertEqual(results["metadata"]["avg_error"], 4 / 6)
            self.assertEqual(results["metadata"]["pass_at_k"], {"1": 1, "2": 1})
        self.assertEqual(len(server.take_requests()), 10)
        broken, refused = (results["outputs"][at]["error"] for at in (2, 4))
        self.assertIn("The reward is broken.", broken["error_chain_repr"])
        self.assertIn("stock_count.py", broken["error_chain_repr"])
        self.assertEqual(refused["error_chain_str"], "ModelError -> BadRequestError")
        saved = [json.loads(line)["reward"] for line in (self.folder / "results.jsonl").read_text().splitlines()]
        self.assertEqual(saved.count(None), 4)
        self.assertIsNone(self.pooled.generate_sync([ask("refuse")], config(), model="m")["metadata"]["avg_reward"])

    def test_max_retries_runs_a_group_again_after_an_infrastructure_error(self):
        [failed] = self.group([ask("pins", info={"fails_once": str(self.folder / "first")})])
        self.assertEqual((failed["reward"], failed["error"]["error"]), (None, "SandboxError"))
        [retried] = self.group([ask("pins", info={"fails_once": str(self.folder / "second")})], max_retries=1)
        self.assertEqual(retried["reward"], 1.25)

    def test_a_full_context_is_scored_and_a_wrong_key_raises_the_sdks_own_error(self):
        async def harness(env):
            output = await env.run_rollout(ask("overlong"), config(), "m", env.sampling_args)
            return output["stop_condition"], output["is_truncated"], output["error"]

        self.assertEqual(self.same(harness), ("prompt_too_long", True, None))
        with self.assertRaises(AuthenticationError):
            self.group([ask("unauthorized")])

    def test_an_empty_reply_is_scored(self):
        [output] = self.group([ask("silence")], state_columns=["trajectory"])
        self.assertEqual((output["reward"], output["error"], len(output["trajectory"])), (0.25, None, 1))

    def test_cancelling_hangs_up_on_the_model(self):
        async def harness():
            client = OpenAIChatCompletionsClient(config())
            task = asyncio.create_task(self.pooled.generate([ask("hang")], client, "m"))
            while not server.requests:
                await asyncio.sleep(0.01)
            task.cancel()
            return await asyncio.to_thread(server.hung_up.wait, 20)

        self.assertTrue(asyncio.run(harness()))

    def test_what_cannot_be_honoured_is_named(self):
        env, by_state = self.pooled, config(extra_headers_from_state={"x-shelf": "shelf"})
        refused = {
            "env_client": lambda: self.group([ask("pins")], env_client=object()),
            "shelf": lambda: env.evaluate_sync(by_state, "m"),
            "client must be": lambda: env.evaluate_sync("a URL", "m"),
            "score_rollouts": lambda: env.set_score_rollouts(False),
            "max_tool_calls": lambda: env.set_kwargs(max_tool_calls=3),
            "add_rubric": lambda: env.add_rubric(vf.Rubric()),
            "score_rollout": lambda: asyncio.run(env.rubric.score_rollout({})),
            "run_rollout": lambda: asyncio.run(env.rollout(ask("pins"), config(), "m")),
            "no_such_env": lambda: rollpool.load_environment("owner/no-such-env"),
        }
        for name, call in refused.items():
            with self.subTest(name), self.assertRaisesRegex(rollpool.RollpoolError, name):
                call()
        with self.assertWarnsRegex(UserWarning, "num_workers"):
            asyncio.run(env.start_server(num_workers=2))
        with self.assertWarnsRegex(UserWarning, "priority"):
            self.group([ask("pins")], priority=1)

    def test_a_typescript_environment_serves_the_same_harness(self):
        rows = [{"question": "pins", "answer": "4", "info": {"a": 1}}, {"question": "nuts", "info": {"b": "x"}}]
        path = FIXTURES / "conformance/scripted.mjs"
        with rollpool.load_environment(path, rows=rows, systemPrompt="Count.") as env:
            outputs = env.evaluate_sync(config(), "m", state_columns=["turns"])["outputs"]
        self.assertEqual([(output["info"], output["turns"]) for output in outputs], [({"a": 1}, 0), ({"b": "x"}, 0)])
        self.assertEqual([output["reward"] for output in outputs], [0, 0])


if __name__ == "__main__":
    unittest.main()
