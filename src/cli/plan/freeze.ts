import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { toJson } from "../../core/json.js";
import { withInterpreter } from "../../env/python/interpreter.js";
import { freezePlan } from "../../plan/freeze.js";
import { withModel } from "../../plan/matrix.js";
import { readPlan } from "../../plan/read.js";
import { saveFailed, writeAtomically } from "../../store/files.js";
import { divertOutput, print } from "../terminal.js";
import { UsageError } from "../usage-error.js";

export interface FreezeFlags {
  output?: string;
  model?: string;
  modelRevision?: string;
  force?: boolean;
  python?: string;
}

export async function freeze(path: string, flags: FreezeFlags): Promise<void> {
  divertOutput();
  const file = readPlan(path);
  if (file.frozen) throw new UsageError(`${path} is already a manifest. Freeze its run file.`);
  if (file.plan.matrix && (flags.model ?? flags.modelRevision) !== undefined)
    throw new UsageError("The plan's matrix pins its models. Put each model and model_revision in its entry.");
  const plan = withModel(file.plan, flags.model);
  const { output = `${path.replace(/\.toml$/i, "")}.frozen.json`, modelRevision = plan.model_revision } = flags;
  if (!/\.json$/i.test(output)) throw new UsageError("-o/--output must end in .json.");
  const pinned = { ...file, plan: { ...plan, model_revision: modelRevision } };
  const manifest = await withInterpreter(flags.python, () => freezePlan(pinned, output));
  const text = `${JSON.stringify(toJson(manifest, "The manifest"), null, 2)}\n`;
  if (existsSync(output) && !flags.force && readFileSync(output, "utf8") !== text)
    throw new UsageError(
      `${output} holds another manifest, which runs may refer to. Choose another name with -o, or add --force.`,
    );
  try {
    mkdirSync(dirname(output), { recursive: true });
    await writeAtomically(output, (written) => written.write(Buffer.from(text)));
  } catch (thrown) {
    throw saveFailed(thrown, output);
  }
  print(
    `Froze ${Object.values(manifest.tasks).flat().length} tasks and ${Object.keys(manifest.files).length} files in ${output}`,
  );
}
