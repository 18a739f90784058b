import { useLayoutEffect, useRef } from "preact/hooks";

export const SHORTCUTS = [
  ["j, k", "Next and previous rollout, or example of a comparison"],
  ["n, p", "Next and previous page"],
  ["g", "The open rollout's group, side by side"],
  ["f", "Only failures, or all again"],
  ["/", "Search"],
  ["Esc", "Leave a field, or close a transcript"],
  ["?", "This list"],
];

/** Single keys, which do nothing while the reader types or a dialog is open. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  // Before the first paint, so that a key works as soon as what it acts on can be seen.
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const { key, target } = event;
      if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
      if (target instanceof HTMLElement && target.matches("input:not([type=checkbox]), select")) {
        if (key !== "Escape") return;
        event.stopImmediatePropagation();
        target.blur();
      } else if (Object.hasOwn(latest.current, key)) latest.current[key]?.();
      else return;
      event.preventDefault();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

/** Lets a key do what a link on the screen does. */
export function follow(id: string): () => void {
  return () => document.getElementById(id)?.click();
}
