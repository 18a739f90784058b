import { spawnSync } from "node:child_process";
import type { TestContext } from "vitest";
import { missing } from "./needs.js";

/** Debian with curl, python3 and pytest. `bash .ci/run containers` makes it from Debian's packages. */
export const BASE_IMAGE = "localhost/base:1";

let hasImage: boolean | undefined;

/** The name of a local base image. No test pulls one. */
export function needsPodman(context: Pick<TestContext, "skip" | "task">): string {
  hasImage ??= spawnSync("podman", ["image", "exists", BASE_IMAGE], { stdio: "ignore", timeout: 120_000 }).status === 0;
  return hasImage ? BASE_IMAGE : missing(context, `podman and the image ${BASE_IMAGE} (bash .ci/run containers)`);
}
