import type { RunHeader } from "../../records/metadata.js";
import type { Headers, MatrixFolder } from "./folder.js";

/**
 * Holds each entry back until all have checked their options and rows, or have failed to. No model is called before
 * that, so none waits for another's server. Only then is it known which saved matrix they all match.
 */
export class StartingLine {
  /** Resolves to undefined if every entry failed before it arrived. */
  readonly folder: Promise<MatrixFolder | undefined>;
  readonly #expected: Set<string>;
  readonly #headers = new Map<string, RunHeader>();
  #start = (): void => {};

  constructor(names: readonly string[], openFolder: (headers: Headers) => Promise<MatrixFolder>) {
    this.#expected = new Set(names);
    const allAreIn = new Promise<void>((resolve) => {
      this.#start = resolve;
    });
    this.folder = allAreIn.then(() => (this.#headers.size > 0 ? openFolder(this.#headers) : undefined));
  }

  /** Resolves to the entry's run directory. */
  async arrive(name: string, header: RunHeader): Promise<string> {
    this.#headers.set(name, header);
    this.stopExpecting(name);
    const dir = (await this.folder)?.entryDirs.get(name);
    if (dir === undefined) throw new Error(`The entry "${name}" was given no folder.`);
    return dir;
  }

  stopExpecting(name: string): void {
    this.#expected.delete(name);
    if (this.#expected.size === 0) this.#start();
  }
}
