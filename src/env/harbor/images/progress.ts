import { stripVTControlCharacters } from "node:util";
import { RollpoolError } from "../../../core/errors.js";
import type { UserNotice } from "../../../records/call.js";
import type { Engine } from "../../../sandbox/engine.js";
import { runClient } from "./client.js";

const REPEAT_MS = 15_000;
/** With its lead-in, this fits in an error's message. */
const KEPT_LOG_LENGTH = 4000;
const SHOWN_LINE_LENGTH = 120;
/** Podman fails a build in this way if anyone removes an image while it searches its cache. */
const LOST_LAYER = /^Error: .*(layer|image) not known$(?!\n)/m;
const MAX_TRIES = 3;

export interface Progress {
  /** The name of the task that asked first. */
  task: string;
  notify(notice: UserNotice): void;
}

/** Runs a build or a pull, and says how it is going. `doing` begins a sentence. A failure has the end of the log. */
export async function runWithProgress(
  engine: Engine,
  args: readonly string[],
  doing: string,
  { notify, timeoutMs, signal }: Progress & { timeoutMs: number; signal: AbortSignal },
): Promise<void> {
  const startedAt = performance.now();
  let log = "";
  const onOutput = (text: string): void => {
    log = (log + text).slice(-KEPT_LOG_LENGTH);
  };
  const endOfLog = (): string => stripVTControlCharacters(log).trim();
  const tell = (): void => {
    const seconds = Math.round((performance.now() - startedAt) / 1000);
    const line = (
      endOfLog()
        .split(/[\r\n]/)
        .at(-1) ?? ""
    )
      .replace(/\p{Cc}/gu, " ")
      .slice(0, SHOWN_LINE_LENGTH);
    notify({ code: "BUILDING", message: `${doing}, ${seconds} s so far: ${line}` });
  };
  notify({ code: "BUILDING", message: `${doing}.` });
  const timer = setInterval(tell, REPEAT_MS).unref();
  try {
    let end = await runClient(engine, args, { timeoutMs, signal, onOutput });
    for (let tries = 1; end === "failed" && tries < MAX_TRIES && LOST_LAYER.test(endOfLog()); tries++) {
      end = await runClient(engine, args, { timeoutMs, signal, onOutput });
    }
    if (end === "done") return;
    const how = end === "time" ? `took longer than ${timeoutMs / 1000} s (build_timeout_sec)` : "failed";
    throw new RollpoolError("BUILD_FAILED", `${engine.name} ${args[0]} ${how}. Its log ends:\n${endOfLog()}`);
  } finally {
    clearInterval(timer);
  }
}
