"""What the released Python client does in each recording. record.mjs runs it as: NAME HOST_URL MODEL_URL."""

import sys
import time

import rollpool
from rollpool import Client, Model

name, url, model_url = sys.argv[1:]
policy = Model("policy-model", model_url)
row = {"question": "Double 1", "answer": "2", "example_id": 0}

with Client(url) as client:
    if name == "dataset":
        client.get_dataset()
        client.get_dataset(shuffle_seed=7, num_examples=2)
    elif name == "evaluate":
        client.evaluate(model="baseline", num_examples=2)
    elif name == "run-group":
        client.run_group([row, row], model=policy)
    elif name == "score":
        client.score([row, row, row], ["2", "5", "13"])
    elif name == "relayed":
        client.evaluate(model=policy, sampling_args={"temperature": 0.5})
    elif name == "judged":
        client.evaluate(model=policy, models={"judge": Model("judge-model", model_url)}, num_examples=1)
    elif name == "paced":
        client.evaluate(model=Model("busy-model", model_url), num_examples=1, requests_per_minute=6000, min_inflight=1)
    elif name == "cancel":
        stream = client.stream(model=Model("stuck-model", model_url), num_examples=2)
        next(stream)
        time.sleep(0.5)
        stream.close()
    elif name == "refusal":
        try:
            client.evaluate(model="baseline", num_examples=0)
        except rollpool.RollpoolError as error:
            print(error.code)
    elif name == "feed":
        with client.batches(model="baseline", batch_size=2, rollouts_per_example=2, max_concurrent=2) as feed:
            next(feed)
            feed.set_policy_version(1)
            next(feed)
    elif name == "session":
        rows = rollpool.trainer_rows(url, num_examples=2)
        environment = rollpool.environment_factory(url)()
        environment.reset(**rows[1], seed=1)
        environment.send(message="Four")
        environment.send(message="4")
        environment.reset(**rows[0], seed=1)
        environment.send(message="Two")
        environment._finish(None)
    else:
        sys.exit(f"There is no conversation {name}.")
    # The host's last messages belong in the recording too.
    time.sleep(0.5)
