import { createRequire } from "node:module";

// The path is from the built file, in dist/src/core.
export const VERSION: string = createRequire(import.meta.url)("../../../package.json").version;
