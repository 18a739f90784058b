// `rollpool serve --owned`: a host for one program, such as Python's `rollpool.load`. See docs/architecture.md.
import { z } from "zod";
import { type PoolSettings, poolOptionsSchema } from "../../backend/pool/options.js";
import { envToLoad } from "../../client/arguments.js";
import { cancelled, RollpoolError } from "../../core/errors.js";
import { type JsonObject, jsonObjectSchema, tryParseJson } from "../../core/json.js";
import { redactText, secretsIn } from "../../core/redact.js";
import { explainIssues, validate } from "../../core/validation.js";
import { camelCased } from "../../serve/calls/options.js";
import { serverOptionsSchema } from "../../serve/core/options.js";
import { type RunningHost, startHost } from "../../serve/start.js";
import { explain } from "../explain.js";
import { logPoolEvents } from "../pool-log.js";
import { onInterruption } from "../process.js";
import { divertOutput, log, print } from "../terminal.js";
import type { ServeFlags } from "./host.js";
import { listenToOwner } from "./owner.js";

/** These come on stdin, since any user of the machine can read a command line. */
const requestSchema = z.object({ token: z.string(), args: jsonObjectSchema, options: jsonObjectSchema });
type OwnerRequest = z.output<typeof requestSchema>;

/** A host's limits keep clients from crowding each other out, and an owner is alone. */
const OWNER_SETTINGS = {
  port: 0,
  drainTimeoutMs: 0,
  maxConcurrent: 2 ** 16,
  maxQueued: 2 ** 17,
  maxMessageBytes: 2 ** 28,
};

/** Answers on stdout with its URL or an error, serves until the owner leaves, and returns the exit status. */
export async function serveOwned(id: string, flags: ServeFlags): Promise<number> {
  divertOutput();
  const owner = listenToOwner();
  const interrupted = new Promise<void>((resolve) =>
    onInterruption((interruption) => {
      if ("uncaught" in interruption) log(`error: ${explain(interruption.uncaught, false)}`);
      resolve();
    }),
  );
  const ended = Promise.race([owner.left, interrupted]);
  const orEnded = <T>(work: Promise<T>): Promise<T> =>
    Promise.race([work, ended.then(() => Promise.reject(cancelled()))]);

  let secrets: string[] = [];
  let host: RunningHost;
  try {
    const line = (await orEnded(owner.request)) ?? "";
    const request = validate(requestSchema, tryParseJson(line), "INVALID_OPTIONS", "The owner's request");
    secrets = secretsIn(request.args);
    host = await orEnded(start(id, request));
  } catch (error) {
    const code = RollpoolError.is(error) ? error.code : "INTERNAL";
    answer({ error: { code, message: redactText(explain(error, false), secrets) } });
    return 2;
  }
  const { url, pool, listener } = host;
  logPoolEvents({ stats: () => pool.stats(), on: pool.events.on.bind(pool.events) }, flags.verbose === true);
  answer({ url, info: { sampling_args: pool.info.sampling_args, sources: Object.keys(pool.info.sources) } });
  await ended;
  await listener.close().finally(() => pool.close());
  return 0;
}

async function start(id: string, { token, args, options }: OwnerRequest): Promise<RunningHost> {
  const pool = readPoolOptions(options);
  const settings = { ...serverOptionsSchema.parse({ ...OWNER_SETTINGS, token }), ...pool, isOwned: true };
  return startHost(await envToLoad(id, args, settings), settings);
}

/** The owner spells options in snake case, and so does the error. */
function readPoolOptions(options: JsonObject): PoolSettings {
  const parsed = poolOptionsSchema.safeParse(camelCased(options));
  if (parsed.success) return parsed.data;
  const said = explainIssues(poolOptionsSchema, camelCased(options), parsed.error.issues);
  const respell = (word: string): string =>
    word in poolOptionsSchema.shape ? word.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`) : word;
  throw new RollpoolError("INVALID_OPTIONS", said.replace(/\w+/g, respell));
}

/** Only ASCII is written, so that no character is altered as it would be for a terminal. */
function answer(message: object): void {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(JSON.stringify(message).replace(/[^ -~]/g, escaped));
}
