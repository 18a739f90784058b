// A .harborignore file has the syntax of .gitignore.
import picomatch from "picomatch";

export const IGNORE_FILE = ".harborignore";
const GIT_SYNTAX = { dot: true, nobrace: true, noextglob: true, nonegate: true };

export interface IgnoreRule {
  matches(path: string): boolean;
  ignores: boolean;
}

/** `folder` is where the file lies, from the top of what is listed. */
export function readIgnoreRules(text: string, folder: string): IgnoreRule[] {
  const prefixLength = folder === "" ? 0 : folder.length + 1;
  const lines = text.split("\n").map((line) => line.trimEnd());
  return lines
    .filter((line) => !/^(#|!?\/*$)/.test(line))
    .map((line) => {
      const pattern = line.replace(/^!/, "").replace(/\/$/, "");
      const isMatch = picomatch(pattern.includes("/") ? pattern.replace(/^\//, "") : `**/${pattern}`, GIT_SYNTAX);
      const matches = (path: string): boolean => {
        const name = path.slice(prefixLength).replace(/\/$/, "");
        // For git, "logs/**" matches what is in the folder, and not the folder itself.
        if (pattern.endsWith("/**") && !isMatch(name.replace(/\/?[^/]*$/, ""))) return false;
        return isMatch(name) && (path.endsWith("/") || !line.endsWith("/"));
      };
      return { matches, ignores: !line.startsWith("!") };
    });
}

/** The last rule that matches decides. */
export function isIgnored(rules: readonly IgnoreRule[], name: string, isFolder: boolean): boolean {
  return rules.findLast(({ matches }) => matches(isFolder ? `${name}/` : name))?.ignores ?? false;
}
