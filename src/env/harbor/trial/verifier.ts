import { RollpoolError } from "../../../core/errors.js";
import type { Sandbox } from "../../../sandbox/contract.js";
import { quote } from "../../../sandbox/quoting.js";
import type { TaskFile } from "../tasks/folder.js";
import { describeEnd, mustRun, ROOT, upload } from "./commands.js";
import { type Rewards, readRewards } from "./rewards.js";

const LOGS = "/logs/verifier";
const MAX_OUTPUT_BYTES = 32 * 2 ** 10;
const MAX_REWARD_BYTES = 2 ** 20;
const SHOWN_OUTPUT_LENGTH = 4000;

export interface VerifierRun {
  sandbox: Sandbox;
  /** What goes into /tests. A later file replaces an earlier one. */
  tests: readonly TaskFile[];
  /** The paths in /tests that belong to the image, and so must stay. */
  keptTests: readonly string[] | "all";
  user: string | undefined;
  /** The user whose processes may still be running here. */
  agentUser: string | undefined;
  env: Record<string, string>;
  timeoutMs: number;
  signal: AbortSignal;
  /** Takes secrets out of the output. */
  clean(text: string): string;
}

export interface Verdict {
  rewards: Rewards;
  output: string;
}

/** Runs test.sh, whose exit status means nothing. Rejects with `REWARD_FAILED` if it leaves no reward. */
export async function runVerifier(run: VerifierRun): Promise<Verdict> {
  const { sandbox, user, env, timeoutMs, signal } = run;
  await clearTheWay(run);
  await upload(sandbox, run.tests, "/tests", signal);
  const options = { user, env, timeoutMs, signal, maxOutputBytes: MAX_OUTPUT_BYTES };
  const result = await sandbox.run("exec 2>&1\n/tests/test.sh", options);
  const output = run.clean(result.stdout);
  const fail = (what: string): RollpoolError => {
    const end =
      output.trim() === "" ? "It printed nothing." : `Its output ends:\n${output.slice(-SHOWN_OUTPUT_LENGTH)}`;
    return new RollpoolError("REWARD_FAILED", `The verifier ${what}. ${end}`);
  };
  if (result.end === "time") throw fail(`took longer than ${timeoutMs / 1000} s (verifier.timeout_sec)`);
  if (result.end === "output") throw fail(describeEnd(result));
  const read = async (name: string): Promise<string | undefined> => {
    try {
      const bytes = await sandbox.readFile(`${LOGS}/${name}`, { user: ROOT, maxBytes: MAX_REWARD_BYTES, signal });
      return bytes && new TextDecoder().decode(bytes);
    } catch (thrown) {
      if (!RollpoolError.is(thrown) || thrown.code !== "SANDBOX_FILE_FAILED") throw thrown;
      throw fail(`left a reward that is of no use (${thrown.message})`);
    }
  };
  const rewards = readRewards(...(await Promise.all([read("reward.json"), read("reward.txt")])));
  if (typeof rewards === "string") throw fail(`${describeEnd(result)}, and ${run.clean(rewards)}`);
  return { rewards, output };
}

/** Removes whatever an agent may have planted: a reward, a link, or a file that the tests would load. */
async function clearTheWay(run: VerifierRun): Promise<void> {
  const lines = [
    "set -e",
    `rm -rf ${LOGS}`,
    removeTestsExcept(run.keptTests),
    "[[ ! -f /tests/test.sh ]] || chmod +x /tests/test.sh",
    `mkdir -p ${LOGS}`,
    await permissionsOfLogs(run),
  ];
  await mustRun(run.sandbox, lines.join("\n"), { user: ROOT, signal: run.signal });
}

function removeTestsExcept(kept: VerifierRun["keptTests"]): string {
  if (kept === "all") return "";
  if (kept.length === 0) return "rm -rf /tests";
  return `declare -A kept
for path in ${kept.map(quote).join(" ")}; do kept[$path]=1; done
shopt -s dotglob globstar nullglob
for path in /tests/**; do [[ $path == /tests/ || \${kept[$path]} ]] || rm -rf -- "$path"; done`;
}

/**
 * Anyone may write there, as in Harbor, since some verifiers run a part as another user. But a process that the agent
 * has left could then write a reward, so if it has one, and is not the verifier's user, the folder is the verifier's.
 */
async function permissionsOfLogs({ sandbox, user, agentUser, signal }: VerifierRun): Promise<string> {
  const open = `chmod 777 ${LOGS}`;
  if (user === agentUser) return open;
  const idOf = async (one: string | undefined): Promise<number> =>
    Number.parseInt(await mustRun(sandbox, "echo $UID", { user: one, cwd: "/", signal }), 10);
  const agentId = await idOf(agentUser);
  return `owners=$(stat -c ' %u ' /proc/[0-9]* 2>/dev/null || true)
if [[ $owners == *" ${agentId} "* && ${agentId} != 0 ]]; then chown ${await idOf(user)} ${LOGS}; else ${open}; fi`;
}

/** The next step's agent must not see this step's tests, or what they printed. */
export async function removeTests(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  await mustRun(sandbox, `rm -rf /tests /solution ${LOGS} && mkdir -m 777 -p ${LOGS}`, { user: ROOT, signal });
}
