import { createRequire } from "node:module";

// This path is relative to the built file, which is in dist/src/core.
export const VERSION: string = createRequire(import.meta.url)("../../../package.json").version;
