import { createRequire } from "node:module";
import type { Jiti, JitiOptions } from "jiti";

/** Loads jiti on first use. `import` would first scan all of its CommonJS for exports, which doubles the time. */
export function createJiti(importer: string, options?: JitiOptions): Jiti {
  const jiti: typeof import("jiti") = createRequire(import.meta.url)("jiti");
  return jiti.createJiti(importer, options);
}
