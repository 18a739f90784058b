import { randomUUID } from "node:crypto";
import PQueue from "p-queue";
import { modelAddress } from "../../backend/protocol/network.js";
import type { Abort } from "../../core/abort.js";
import { RollpoolError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { option, words } from "../../core/wording.js";
import type { Backend } from "../../records/backend.js";
import { resultsOf } from "../../records/group-block.js";
import type { PlayRowRequest } from "../../records/group-request.js";
import type { RolloutResult } from "../../records/result.js";
import type { Selection } from "../../records/selection.js";
import { CallScope } from "../../run/call-scope.js";
import { type CheckedCall, callOptionsSchema } from "../../run/options.js";
import { RoutedClient } from "../../run/routes.js";
import type { Host } from "../core/host.js";
import type { RunRequest } from "./requests.js";
import type { Tasks } from "./tasks.js";

/** Plays the one rollout that a `run` asks for. */
export class Player {
  readonly #host: Host;
  readonly #backend: Backend;
  readonly #tasks: Tasks;
  /** A queue for each source that limits how many of its rollouts run at once. */
  readonly #sourceQueues = new Map<string, PQueue>();

  constructor(host: Host, backend: Backend, tasks: Tasks) {
    this.#host = host;
    this.#backend = backend;
    this.#tasks = tasks;
    for (const [name, { max_concurrent }] of Object.entries(backend.info.sources)) {
      if (max_concurrent !== null) this.#sourceQueues.set(name, new PQueue({ concurrency: max_concurrent }));
    }
  }

  /** Rejects if no rollout could be played, and as soon as it is aborted. */
  async play(request: RunRequest, abort: Abort): Promise<RolloutResult> {
    const options = this.#optionsOf(request);
    const { selection, source } = await abort.race(this.#tasks.find(request));
    const { row, input_hash } = request.task_data;
    const group: PlayRowRequest = { kind: "play_row", group: row, hash: input_hash, size: 1 };
    const run = (): Promise<RolloutResult> => this.#run(options, selection, group, abort);
    return this.#sourceQueues.get(source.name)?.add(run, { signal: abort.signal }) ?? run();
  }

  async #run(options: CheckedCall, selection: Selection, group: PlayRowRequest, abort: Abort): Promise<RolloutResult> {
    const scope = new CallScope(this.#backend, options, "all");
    abort.on(() => scope.stop(abort.reason));
    try {
      const call = scope.open({ selection });
      const [result] = resultsOf(await scope.ask((requestId) => this.#backend.runGroup(requestId, call, group)));
      if (!result) throw new RollpoolError("INTERNAL", "A group came back empty.");
      return result;
    } finally {
      await scope.end();
    }
  }

  #optionsOf(request: RunRequest): CheckedCall {
    const { task_data, client, model } = request;
    return callOptionsSchema.parse({
      client: this.#clientOf(request),
      model,
      models: this.#host.settings.models,
      samplingArgs: samplingOf(request),
      returnTokens: client.type === "train",
      timeoutMs: task_data.timeout_ms ?? undefined,
      maxTotalTokens: task_data.max_total_tokens ?? undefined,
      envSeed: task_data.env_seed ?? undefined,
    });
  }

  /** The peer's URL only picks one of the operator's routes, which has the operator's key. */
  #clientOf({ client, model }: RunRequest): RoutedClient {
    const { allowlist } = this.#host;
    const base_url = modelAddress(client.base_url);
    if (!allowlist.baseUrls.includes(base_url)) {
      const message = words`The host may not call ${base_url}. Name it, spelt just so, with ${option("allowModels")}.`;
      throw new RollpoolError("HOST_REFUSED", message);
    }
    const route = allowlist.route({ via: "host", model, base_url, max_retries: 0 });
    // By this header, prime-rl's router keeps a rollout on the server that has its prompt cached.
    const headers = route.via === "http" && { headers: { ...route.headers, "x-session-id": randomUUID() } };
    return new RoutedClient({ ...route, ...headers }, async () => ({
      kind: "threw",
      code: "PROTOCOL_ERROR",
      message: "prime-rl takes no relayed model calls.",
    }));
  }
}

function samplingOf({ client, sampling }: RunRequest): JsonObject {
  // verifiers writes null for what is not set, where a null of ours would take out the environment's own value.
  const given = Object.fromEntries(Object.entries(sampling).filter(([, value]) => value !== null));
  // `returnTokens` asks for the logprobs. As a sampling argument, this would have each step record them a second time.
  if (client.type === "train") delete given.logprobs;
  // Each rollout is the first of its own group, so a seed of the environment's would make a task's rollouts all alike.
  return { seed: null, ...given };
}
