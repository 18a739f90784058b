import { RollpoolError } from "../core/errors.js";
import type { SandboxFactory, SandboxOptions } from "./contract.js";

/** An undefined engine is whichever is installed. */
export type Choice =
  | { kind: "bubblewrap" }
  | { kind: "container"; engine: "podman" | "docker" | undefined; image: string }
  | { kind: "factory"; factory: SandboxFactory };

/** Decides who starts a sandbox with these options, and refuses those that it could not honour. */
export function chooseDriver({ driver, image, limits }: SandboxOptions): Choice {
  if (typeof driver === "function") return { kind: "factory", factory: driver };
  if (image !== undefined && driver !== "bubblewrap") return { kind: "container", engine: driver, image };
  if (image !== undefined) throw invalid("bubblewrap cannot run an image. Use podman or docker.");
  if (driver === "podman" || driver === "docker") throw invalid(`${driver} needs an image.`);
  if (limits?.cpus) throw invalid("bubblewrap cannot limit cpus. Use podman or docker.");
  return { kind: "bubblewrap" };
}

function invalid(why: string): RollpoolError {
  return new RollpoolError("INVALID_OPTIONS", `The sandbox: ${why}`);
}
