import { RollpoolError } from "../../core/errors.js";
import type { Channel } from "../channel.js";
import { runOwnScript } from "../channel-sandbox.js";

export interface Account {
  /** As `chown` and `chroot` take it. */
  owner: string;
  /** Every group, with commas between. */
  groups: string;
  home: string;
}

const SEPARATOR = "\n--\n";
const READ_TABLES = `cat /etc/passwd; printf '${SEPARATOR}'; cat /etc/group; true`;

/** Looks a user up as an engine does: in the container's own files, where a number need not be listed. */
export async function findAccount(channel: Channel, user: string): Promise<Account> {
  const tables = (await runOwnScript(channel, READ_TABLES)).split(SEPARATOR);
  const [users = [], groups = []] = tables.map((table) => table.split("\n").map((line) => line.split(":")));
  const [userName = "", groupName] = user.split(":");
  const [name = "", , uid = numeric("user", userName), ownGroup = "0", , home] = entryOf(users, userName);
  if (groupName !== undefined) {
    const [, , gid = numeric("group", groupName)] = entryOf(groups, groupName);
    return { owner: `+${uid}:+${gid}`, groups: `+${gid}`, home: home || "/" };
  }
  const others = groups.filter(([, , , members]) => name !== "" && members?.split(",").includes(name));
  const gids = [ownGroup, ...others.map(([, , gid]) => gid)];
  return { owner: `+${uid}:+${ownGroup}`, groups: gids.map((gid) => `+${gid}`).join(","), home: home || "/" };
}

function entryOf(table: string[][], key: string): string[] {
  return table.find(([name, , id]) => name === key || id === key) ?? [];
}

function numeric(what: "user" | "group", key: string): string {
  if (/^\d+$/.test(key)) return key;
  throw new RollpoolError("SANDBOX_FAILED", `The container has no ${what} named ${key}.`);
}
