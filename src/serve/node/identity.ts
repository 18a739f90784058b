import type { NodeIdentity } from "../../backend/cluster/node-identity.js";
import { canonicalJson } from "../../core/json.js";
import { VERSION } from "../../core/version.js";
import { hashWithImports } from "../../env/code-hash.js";
import { isPython, type ResolvedEnv, resolveEnv } from "../../env/resolve.js";
import { hashFiles } from "../../plan/files.js";
import { readPlan } from "../../plan/read.js";
import type { EnvInfo } from "../../records/backend.js";
import { digest } from "../../records/identity.js";

/** Paths are left out, since each machine keeps the code where it likes. */
export async function identityOf(node: string, env: ResolvedEnv, info: EnvInfo): Promise<NodeIdentity> {
  // Only the workers know which files a Python module imports.
  const pythonHashes = (info.env_files ?? []).flatMap(({ path, hash }) => (path.endsWith(".py") ? hash : []));
  const code = digest([info.env_hash, ...(isPython(env) ? [] : await fileHashes(env)), ...pythonHashes].join());
  return { node, rollpool: VERSION, code, args: canonicalJson(info.env_args) };
}

async function fileHashes({ file, plan }: ResolvedEnv): Promise<string[]> {
  if (plan === undefined) return [...hashWithImports([file]).values()];
  const planFile = readPlan(plan);
  const resolving = Object.values(planFile.plan.sources).map(async ({ env }) => ({
    env: await resolveEnv(env, planFile.dir),
    pythonFiles: [],
  }));
  return Object.values(hashFiles(planFile, await Promise.all(resolving))).sort();
}
