import { join } from "node:path";
import { createJiti } from "../../core/jiti.js";

/** An npm package, and perhaps one of its entry points. A path or a URL is not one. */
const PACKAGE_NAME = /^((?:@[a-z\d][a-z\d._-]*\/)?[a-z\d][a-z\d._-]*)(?:\/[a-z\d][\w.-]*)*$/;

const foundModules = new Map<string, string>();

/** The package to install for a provider's name, or undefined if the name cannot be a package's. */
export function packageOf(provider: string): string | undefined {
  return PACKAGE_NAME.exec(provider)?.[1];
}

/** The file URL of a provider package in the user's project, which is not loaded. Undefined if it is not installed. */
export function findProviderModule(provider: string): string | undefined {
  const importer = join(process.cwd(), "package.json");
  const key = JSON.stringify([importer, provider]);
  const url = foundModules.get(key) ?? resolveImport(provider, importer);
  if (!url?.startsWith("file:")) return undefined;
  foundModules.set(key, url);
  return url;
}

/** Node 20 cannot resolve an import on behalf of another folder, and `require.resolve` misses ESM-only packages. */
function resolveImport(specifier: string, importer: string): string | undefined {
  return createJiti(importer).esmResolve(specifier, { try: true });
}
