import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { RollpoolError } from "../../core/errors.js";
import { WORKER_TAG } from "../../core/reaper.js";
import { Channel } from "../channel.js";
import { type Identity, runOwnScript, sandboxOver, stoppedError } from "../channel-sandbox.js";
import type { Sandbox } from "../contract.js";
import { type Engine, spawnEngine } from "../engine.js";
import { SYSTEM_PATH } from "../programs.js";
import { quote } from "../quoting.js";
import { startRemover } from "../remover.js";
import type { Settings } from "../settings.js";
import { runArguments } from "./arguments.js";
import { layerIn, watchDisk } from "./disk-watcher.js";
import { type Image, inspectImage } from "./image.js";
import { type Account, findAccount } from "./users.js";

/**
 * A container removes itself when its input closes. This is for one that does not, or that was still being made when the
 * caller died. So it goes on for as long as the client is there. It takes the client, the container and the client's pid.
 */
const REMOVE = `for attempt in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
  kill -0 "$3"; gone=$?
  "$1" kill "$2"
  "$1" rm --force --volumes "$2"
  [ $gone != 0 ] && ! "$1" container inspect "$2" && exit
  sleep 1
done
kill -s KILL -- "-$3"
exit 1`;
/** How long a container has to remove itself. */
const GRACE_MS = 5000;
const NAME_LOCALHOST = `[[ -f /etc/hosts && $(</etc/hosts) == *localhost* ]] || printf '127.0.0.1 localhost\\n::1 localhost\\n' >>/etc/hosts
echo '127.0.1.1 sandbox' >>/etc/hosts`;
/**
 * Waits up to 5 s for an entrypoint to end or to start the command that it was given. A service that it has put in the
 * background then gets a second more, since a first command can otherwise come before that listens.
 * Its status is that of an entrypoint that has ended.
 */
const AWAIT_ENTRYPOINT = `exec 2>/dev/null
for _ in {1..50}; do
  kill -0 $! || break
  for file in /proc/[0-9]*/cmdline; do
    { read -r -d '' program && read -r -d '' argument; } <$file && [[ "$program $argument" == "sleep infinity" ]] && break 2
  done
  sleep 0.1
done
sleep 1
kill -0 $! || wait $!`;
const ENTRYPOINT_OUTPUT_BYTES = 4000;
const ROOT = "+0:+0";

/** The driver for podman and docker. */
export async function startContainer(engine: Engine, settings: Settings & { image: string }): Promise<Sandbox> {
  const { signal, limits } = settings;
  const container = `rollpool-${randomUUID()}`;
  const { channel, remove } = await launch(
    engine,
    container,
    runArguments(engine, container, settings.image, settings),
  );
  try {
    const image = await inspectImage(engine, settings.image, signal);
    const mounts = await runOwnScript(channel, `${NAME_LOCALHOST}; cat /proc/self/mountinfo`, signal);
    const accountOf = rememberAccounts(channel);
    const ownUser = settings.user ?? image.user;
    const cwd = settings.cwd ?? image.cwd;
    const { owner } = await accountOf(ownUser);
    const folder = quote(cwd);
    await runOwnScript(channel, `[[ -d ${folder} ]] || { mkdir -p ${folder} && chown ${owner} ${folder}; }`, signal);

    const onOverfill = (error: RollpoolError): void => channel.close(error);
    if (limits.diskMb !== null) {
      const endWatch = watchDisk({ engine, container, layer: layerIn(mounts), limitMb: limits.diskMb, onOverfill });
      void channel.ended.then(endWatch);
    }
    const identityOf = async (user = ownUser): Promise<Identity> => identity(await accountOf(user), image);
    const sandbox = sandboxOver({ channel, cwd, env: settings.env, identityOf, remove });
    if (settings.entrypoint && image.entrypoint.length > 0) {
      const command = [...image.entrypoint, "sh", "-c", "sleep infinity"].map(quote).join(" ");
      const options = { user: image.user, cwd: image.cwd, signal, maxOutputBytes: ENTRYPOINT_OUTPUT_BYTES };
      const { end, stdout } = await sandbox.run(`${command} 2>&1 &\n${AWAIT_ENTRYPOINT}`, options);
      if (typeof end === "number" && end !== 0) {
        throw new RollpoolError("SANDBOX_FAILED", `The image's entrypoint exited with ${end}.\n${stdout}`.trim());
      }
    }
    return sandbox;
  } catch (thrown) {
    channel.close(stoppedError());
    await remove();
    throw thrown;
  }
}

async function launch(
  engine: Engine,
  container: string,
  args: readonly string[],
): Promise<{ channel: Channel; remove: () => Promise<void> }> {
  // A dead worker's reaper kills whatever has its tag, and these processes must live on to remove the container.
  const { [WORKER_TAG]: _tag, ...env } = process.env;
  // When a container runs out of memory, podman's monitor writes a file in its working directory, if it can.
  const client = spawnEngine(engine, args, { env, cwd: existsSync("/proc") ? "/proc" : "/" });
  const channel = new Channel(client);
  const remover = await startRemover(REMOVE, [engine.program, container, String(client.pid)], env).catch((thrown) => {
    channel.close(stoppedError());
    throw thrown;
  });
  async function remove(): Promise<void> {
    await Promise.race([channel.ended, delay(GRACE_MS, undefined, { ref: false })]);
    if (client.exitCode === 0) return remover.dismiss();
    if (await remover.remove()) return;
    throw new RollpoolError("SANDBOX_FAILED", `The container ${container} could not be removed.`);
  }
  return { channel, remove };
}

/** An account is looked up once, so a command that damages /etc/passwd does not keep later ones from starting. */
function rememberAccounts(channel: Channel): (user: string) => Promise<Account> {
  const accounts = new Map<string, Account>();
  return async (user) => {
    const key = user === "root" ? "0" : user;
    const account = accounts.get(key) ?? (await findAccount(channel, key));
    accounts.set(key, account);
    return account;
  };
}

function identity({ owner, groups, home }: Account, image: Image): Identity {
  const becomeUser = owner === ROOT ? [] : ["chroot", `--userspec=${owner}`, `--groups=${groups}`, "/"];
  const variables = [`PATH=${SYSTEM_PATH}`, `HOME=${home}`, "HOSTNAME=sandbox", ...image.variables];
  return { prefix: [...becomeUser, "env", "--", ...variables] };
}
