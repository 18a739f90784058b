import { type Parameter, renderParameters } from "../print/parameters.js";

export interface BuiltIn {
  name: string;
  description: string;
  arguments: Parameter[];
  /** Null for one that cannot be loaded without real arguments, or on this machine. */
  has_baseline: boolean | null;
}

export function renderCatalog(builtIns: readonly BuiltIn[]): string {
  const entries = builtIns.map(({ name, description, arguments: parameters, has_baseline }) => {
    const baseline = has_baseline === null ? "unknown until it is loaded" : has_baseline ? "yes" : "no";
    const lines = renderParameters(parameters).map((line) => `    ${line}`);
    const heading = `  arguments:${lines.length > 0 ? "" : " none"}`;
    return [`${name}: ${description}`, `  baseline: ${baseline}`, heading, ...lines].join("\n");
  });
  return [...entries, `Give arguments as JSON: rollpool eval wordle -m baseline -a '{"games": 5}'`].join("\n\n");
}
