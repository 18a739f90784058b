import { createRequire } from "node:module";
import { RollpoolError } from "../../core/errors.js";

/** The SDK is an optional install. This looks for it without loading it, so that an environment can be refused at once. */
export function requireSdk(): void {
  try {
    createRequire(import.meta.url).resolve("@modelcontextprotocol/client");
  } catch (cause) {
    const message =
      "MCP servers need one more package. Install it beside rollpool: npm install @modelcontextprotocol/client@2";
    throw new RollpoolError("MISSING_PACKAGE", message, { cause });
  }
}
