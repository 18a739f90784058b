import { messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { redactText, secretsIn } from "../../core/redact.js";
import { resolveEnv, withPython } from "../../env/resolve.js";
import { checkDatasets } from "./datasets.js";
import { checkRollouts } from "./rollouts.js";
import { type CheckOptions, Fatality, Subject } from "./subject.js";
import { complete, failed, passed, type Verdict } from "./verdict.js";

/** Runs every check. No code of the environment runs in this process. Rejects for a bad id, argument or option. */
export async function checkEnvironment(id: string, options: CheckOptions): Promise<Verdict[]> {
  const env = withPython(await resolveEnv(id), options.python);
  const subjects: Subject[] = [];
  const verdicts: Verdict[] = [];
  const finish = (why: string): Verdict[] =>
    complete(verdicts, why).map((one) => ({ ...one, message: redactText(one.message, secretsIn(options.args)) }));
  const open = async (rebuild: boolean): Promise<Subject> => {
    const subject = await Subject.open(env, options, rebuild);
    subjects.push(subject);
    return subject;
  };

  try {
    let first: Subject;
    let second: Subject;
    try {
      first = await open(false);
      second = await open(true);
    } catch (error) {
      if (textProperty(error, "code") === "INVALID_OPTIONS") throw error;
      verdicts.push(failed("load", `${subjects.length > 0 ? "In a second worker: " : ""}${messageOf(error)}`));
      return finish("It needs an environment that loads.");
    }
    verdicts.push(passed("load", "It loads in two worker processes."));
    const { verdicts: ofDatasets, rows } = await checkDatasets(first, second, options.maxRows);
    verdicts.push(...ofDatasets);
    if (rows.length === 0) return finish("It needs rows.");
    try {
      for await (const verdict of checkRollouts(first, second, rows)) verdicts.push(verdict);
      await Promise.all(subjects.map((subject) => subject.env.close()));
      const death = first.death ?? second.death;
      verdicts.push(death ? failed("survival", death) : passed("survival", "No worker exited, stalled or timed out."));
    } catch (error) {
      if (!(error instanceof Fatality || RollpoolError.is(error))) throw error;
      verdicts.push(failed("survival", error.message));
    }
    return finish("It needs a worker that survives.");
  } finally {
    await Promise.allSettled(subjects.map((subject) => subject.env.close()));
  }
}
