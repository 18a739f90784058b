// Chooses the interpreter that runs a Python environment.
import { AsyncLocalStorage } from "node:async_hooks";
import { basename, join, resolve } from "node:path";

const chosen = new AsyncLocalStorage<string>();
let loadsRunning = 0;

/** A path is made absolute, since a worker or a later step may run in another folder. A bare name is found on PATH. */
export function resolveInterpreter(given: string): string {
  return basename(given) === given ? given : resolve(given);
}

/** Runs a load. Each Python environment that it reaches, through a plan or `loadDefinition` too, gets this interpreter. */
export async function withInterpreter<T>(interpreter: string | undefined, load: () => Promise<T>): Promise<T> {
  if (interpreter === undefined) return load();
  loadsRunning++;
  try {
    return await chosen.run(interpreter, load);
  } finally {
    loadsRunning--;
    // On Node 20 the storage slows every promise for as long as it is enabled.
    if (loadsRunning === 0) chosen.disable();
  }
}

/** The interpreter of the load that is running, or else the active virtual environment's, or else `python3`. */
export function currentInterpreter(): string {
  const { VIRTUAL_ENV } = process.env;
  return chosen.getStore() ?? (VIRTUAL_ENV ? join(VIRTUAL_ENV, "bin", "python") : "python3");
}
